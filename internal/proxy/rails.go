package proxy

import (
	"net/http"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

// findRails lists the other ways to pay that the request uses, and refuses one that the operator does not allow.
func (x *exchange) findRails(paysByX402 bool) error {
	x.rails = append(x402.RequestRails(x.out.Header), x.content.found.Rails...)
	slices.Sort(x.rails)
	x.rails = slices.Compact(x.rails)
	for _, rail := range x.rails {
		if !slices.Contains(x.access.Rails, rail) {
			return x402.RefuseRail(rail)
		} else if paysByX402 {
			return decision.Refuse(decision.PaymentMalformed, "The request pays twice: by x402, and by %s.", rail)
		}
	}
	return nil
}

// judgeRail records a rail's challenge. It returns the refusal, or nil if the challenge may pass.
func (x *exchange) judgeRail(request *firewall.Request, rail string) (*firewall.Decision, error) {
	if !slices.Contains(x.access.Rails, rail) {
		return nil, x402.RefuseRail(rail)
	}
	made, err := x.firewall.PassRail(x.ctx, request, firewall.StageChallenge, rail)
	if err != nil || made.Allows() {
		return nil, err
	}
	return made, nil
}

// screenRails hides the challenges of rails that are not allowed. It refuses an
// answer that offers no other way on, since its body may repeat the challenge.
func (x *exchange) screenRails(response *http.Response) (*http.Response, error) {
	hidden, passing := "", false
	for _, rail := range x402.ChallengeRails(response.Header) {
		if !slices.Contains(x.access.Rails, rail) {
			hidden = rail
			x402.DropRailChallenges(response.Header, rail)
		} else if refused, err := x.judgeRail(&x.request, rail); err != nil {
			return nil, err
		} else if passing = true; refused != nil {
			return x.refusal(refused), nil
		}
	}
	if hidden == "" || passing {
		return nil, nil
	}
	switch response.StatusCode {
	case http.StatusPaymentRequired:
		if challenge, _, err := readChallenge(response); err != nil || challenge != nil {
			return nil, err
		}
	case http.StatusUnauthorized:
		if response.Header["Www-Authenticate"] != nil {
			return nil, nil
		}
	default:
		return nil, nil
	}
	return nil, x402.RefuseRail(hidden)
}

// dropRails hides every rail's challenge from an agent that has chosen to pay by x402.
func dropRails(response *http.Response) {
	for _, rail := range x402.ChallengeRails(response.Header) {
		x402.DropRailChallenges(response.Header, rail)
	}
}
