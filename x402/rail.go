package x402

import (
	"net/http"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/x402/internal/bodyscan"
)

// The other ways to pay that are recognised. Their amounts are not read.
const (
	RailMPP               = bodyscan.RailMPP
	RailL402              = "l402"
	RailEVMRPC            = bodyscan.RailEVMRPC
	RailSolanaRPC         = bodyscan.RailSolanaRPC
	RailGatewayWithdrawal = bodyscan.RailGatewayWithdrawal
)

// Rails lists every rail's name.
var Rails = []string{RailMPP, RailL402, RailEVMRPC, RailSolanaRPC, RailGatewayWithdrawal}

const authenticateHeader = "Www-Authenticate"

// RefuseRail is the refusal for a rail that the operator has not allowed.
func RefuseRail(rail string) error {
	return unsupported("This is a payment by %s, not x402, so its amount and payee cannot be checked.", rail)
}

// railOf returns the rail whose HTTP authentication scheme starts text, and what follows the scheme.
func railOf(text string) (rail, rest string) {
	text = strings.TrimLeft(text, " \t")
	for _, s := range [...]struct{ scheme, rail string }{{"Payment", RailMPP}, {"L402", RailL402}, {"LSAT", RailL402}} {
		if n := len(s.scheme); len(text) > n && (text[n] == ' ' || text[n] == '\t') && strings.EqualFold(text[:n], s.scheme) {
			return s.rail, strings.TrimSpace(text[n:])
		}
	}
	return "", ""
}

func appendOnce(rails []string, rail string) []string {
	if rail == "" || slices.Contains(rails, rail) {
		return rails
	}
	return append(rails, rail)
}

// RequestRails names the rails whose credentials a request's headers carry. It allocates nothing if there are none.
func RequestRails(h http.Header) (rails []string) {
	for name, values := range h {
		for _, value := range values {
			for part := range strings.SplitSeq(value, ",") {
				// An MPP challenge can move its credential to any header. There it must look like one, and not like "Payment due".
				rail, credential := railOf(part)
				if rail != "" && (sameHeader(name, "Authorization") || (rail == RailMPP && isEncodedObject(credential))) {
					rails = appendOnce(rails, rail)
				}
			}
		}
	}
	slices.Sort(rails)
	return rails
}

func isEncodedObject(text string) bool {
	decoded, ok := decodeBase64(text)
	return ok && isRawJSON(string(decoded))
}

// ChallengeRails names the rails by which an answer, of any status, asks to be paid.
// An L402 invoice is paid before any credential exists, so only hiding its challenge stops it.
func ChallengeRails(h http.Header) (rails []string) {
	for _, value := range h[authenticateHeader] {
		for _, challenge := range splitChallenges(value) {
			rail, _ := railOf(challenge)
			rails = appendOnce(rails, rail)
		}
	}
	return rails
}

// DropRailChallenges removes a rail's challenges from an answer's header, and keeps the others.
func DropRailChallenges(h http.Header, rail string) {
	var values []string
	for _, value := range h[authenticateHeader] {
		kept := slices.DeleteFunc(splitChallenges(value), func(challenge string) bool {
			found, _ := railOf(challenge)
			return found == rail
		})
		if len(kept) > 0 {
			values = append(values, strings.TrimSpace(strings.Join(kept, ",")))
		}
	}
	if h[authenticateHeader] = values; values == nil {
		delete(h, authenticateHeader)
	}
}

// splitChallenges cuts a WWW-Authenticate value at the commas that start a challenge, and not a parameter.
func splitChallenges(value string) (challenges []string) {
	start, inQuotes := 0, false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\' && inQuotes:
			i++
		case c == '"':
			inQuotes = !inQuotes
		case c == ',' && !inQuotes && startsChallenge(value[i+1:]):
			challenges, start = append(challenges, value[start:i]), i+1
		}
	}
	return append(challenges, value[start:])
}

func startsChallenge(text string) bool {
	text = strings.TrimLeft(text, " \t")
	end := strings.IndexAny(text, " \t,=")
	return text != "" && (end < 0 || (end > 0 && !strings.HasPrefix(strings.TrimLeft(text[end:], " \t"), "=")))
}
