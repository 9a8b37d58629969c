package proxy

import (
	"net/http"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402"
)

// findPayment returns the one payment in the request's headers, query and body, or nil.
func (x *exchange) findPayment() (*x402.Payment, error) {
	inQuery, err := x.findInQuery()
	if err != nil {
		return nil, err
	}
	inHeader, err := x.findInHeader()
	if err != nil {
		return nil, err
	}
	if x.paysOutsideBody = inHeader != nil || inQuery != nil; x.content == nil {
		x.content = &content{}
		x.content.err = x.withRoom(func() error { return x.readContent(x.paysOutsideBody || x.gated()) })
	}
	if x.content.err != nil {
		return nil, x.content.err
	}
	payment, err := x402.OnePayment(inHeader, inQuery)
	if err == nil {
		payment, err = x402.OnePayment(payment, x.content.found.Payment)
	}
	if err != nil {
		return nil, err
	}
	return payment, x.findRails(payment != nil)
}

// findInQuery also keeps a payment, readable or not, out of the URL that is recorded.
func (x *exchange) findInQuery() (payment *x402.Payment, err error) {
	if payment, x.unpaidQuery, err = readQuery(x.out.URL.RawQuery); payment != nil || err != nil {
		unpaid := *x.out.URL
		unpaid.RawQuery = x.unpaidQuery
		x.request.Target = unpaid.RequestURI()
	}
	return payment, err
}

func (x *exchange) findInHeader() (*x402.Payment, error) {
	if x.out.Method == http.MethodConnect {
		return nil, decision.Refuse(decision.DestinationNotAllowed, "A tunnel through the seller would hide what passes in it.")
	}
	if err := checkTrailer(x.out.Trailer); err != nil {
		return nil, err
	}
	if namesPayment(x.out.Header["Connection"]) {
		return nil, decision.Refuse(decision.PaymentMalformed, "The Connection header names the payment header, so the payment would never reach the seller.")
	}
	return x402.FindPayment(x.out.Header)
}

// checkTrailer is needed again at the body's end, which can bring trailers that were not announced.
func checkTrailer(trailer http.Header) error {
	for name := range trailer {
		if x402.IsPaymentHeader(name) {
			return decision.Refuse(decision.PaymentMalformed, "A payment must be a header, not a trailer.")
		}
	}
	return nil
}

func namesPayment(connection []string) bool {
	for _, value := range connection {
		for name := range strings.SplitSeq(value, ",") {
			if x402.IsPaymentHeader(strings.TrimSpace(name)) {
				return true
			}
		}
	}
	return false
}
