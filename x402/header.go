package x402

import (
	"net/http"
	"strings"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// PaymentHeaders names the request headers that carry a payment. To remove a
// payment use [IsPaymentHeader], which also knows their other spellings.
var PaymentHeaders = []string{"Payment-Signature", "X-Payment"}

// maxPaymentCopies bounds how often one request may repeat its payment.
const maxPaymentCopies = 8

// IsPaymentHeader reports whether some server would take name for one of [PaymentHeaders].
func IsPaymentHeader(name string) bool {
	for _, known := range PaymentHeaders {
		if sameHeader(name, known) {
			return true
		}
	}
	return false
}

// sameHeader compares names as CGI-style servers do, to which all punctuation is alike.
func sameHeader(name, known string) bool {
	if len(name) != len(known) {
		return false
	}
	for i := range len(name) {
		c := rawjson.Fold(rune(name[i]))
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') {
			c = '-'
		}
		if c != rawjson.Fold(rune(known[i])) {
			return false
		}
	}
	return true
}

// FindPayment returns the one payment in a request's headers, or nil if they carry none.
func FindPayment(h http.Header) (*Payment, error) {
	var found onePayment
	for name, values := range h {
		if !IsPaymentHeader(name) {
			continue
		}
		for _, value := range values {
			if err := found.addHeader(value); err != nil {
				return nil, err
			}
		}
	}
	return found.payment, nil
}

// onePayment gathers the copies of a request's payment, and refuses a second payment.
type onePayment struct {
	payment *Payment
	copies  int
}

func (o *onePayment) addHeader(value string) error {
	if len(value) > MaxPaymentBytes {
		return paymentTooLarge()
	}
	if isRawJSON(value) {
		return o.add([]byte(value))
	}
	// Clients and proxies join repeated headers with commas.
	for part := range strings.SplitSeq(value, ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		text, ok := decodeBase64(part)
		if !ok {
			return malformed("The payment header is not valid base64.")
		}
		if err := o.add(text); err != nil {
			return err
		}
	}
	return nil
}

func (o *onePayment) add(jsonText []byte) error {
	if o.copies++; o.copies > maxPaymentCopies {
		return malformed("The request repeats its payment more than the limit of %d times.", maxPaymentCopies)
	}
	p, err := ParsePayment(jsonText)
	if err == nil {
		o.payment, err = OnePayment(o.payment, p)
	}
	return err
}
