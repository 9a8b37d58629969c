package proxy

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402"
)

// readQuery finds the payment in a URL's query, and returns the query without it.
func readQuery(query string) (payment *x402.Payment, unpaid string, err error) {
	const shortestPayment = 128
	if len(query) < shortestPayment {
		return nil, query, nil
	}
	var kept []string
	for parameter := range strings.SplitSeq(query, "&") {
		// A + stays, since base64 has them and JSON can do without spaces.
		plain, _ := url.PathUnescape(parameter)
		found, err := x402.ReadBody([]byte(cmp.Or(plain, parameter)))
		if err == nil {
			payment, err = x402.OnePayment(payment, found.Payment)
		}
		if err != nil {
			return nil, "", err
		} else if found.Payment == nil {
			kept = append(kept, parameter)
		}
	}
	unpaid = strings.Join(kept, "&")
	if rest, err := x402.ReadBody([]byte(unpaid)); err != nil || rest.Payment != nil {
		return nil, "", decision.Refuse(decision.PaymentMalformed, "The URL holds a payment that is not one parameter of its own.")
	}
	return payment, unpaid, nil
}
