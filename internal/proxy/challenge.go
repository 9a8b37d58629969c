package proxy

import (
	"net/http"
	"slices"

	"github.com/safe4-proxy/safe4/x402"
)

// screen passes on a 402 with only the offers that would be allowed, or
// refuses it. The challenge is remembered if the request's body is known.
func (x *exchange) screen(response *http.Response) (kept *http.Response, err error) {
	defer func() {
		if kept != response {
			_ = response.Body.Close()
		}
	}()
	challenge, text, err := readChallenge(response)
	if err != nil {
		return nil, err
	} else if challenge == nil {
		return response, nil
	}
	x.content.describe(&x.request)
	if x.content.upload == nil {
		x.challenges.remember(x.bodyKey(), seenChallenge{challenge: challenge})
	}
	keep, refused, err := x.firewall.Screen(x.ctx, &x.request, challenge)
	switch {
	case err != nil:
		return nil, err
	case refused != nil:
		return x.refusal(refused), nil
	case !slices.Contains(keep, false):
		return response, nil
	}
	if text, err = x402.KeepOffers(response.Header, text, keep); err != nil {
		return nil, err
	} else if text != nil {
		replaceBody(response, text)
	}
	return response, nil
}

// readChallenge reads the terms in a 402, and its body as text. The response
// can still be read from its start.
func readChallenge(response *http.Response) (*x402.Challenge, []byte, error) {
	if response.StatusCode != http.StatusPaymentRequired {
		return nil, nil, nil
	}
	// No client takes terms from a body that is too large or cannot be decoded.
	text, _, err := peekAnswer(response, x402.MaxChallengeBytes)
	if err != nil {
		return nil, nil, upstreamError{err}
	}
	challenge, err := x402.ReadChallenge(response.Header, text)
	return challenge, text, err
}
