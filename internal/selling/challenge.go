package selling

import (
	"fmt"

	"github.com/safe4-proxy/safe4/x402"
)

const x402Version = 2

const description = "Safe4 payment authorization: one ALLOW or DENY decision on a purchase, with its audit entry"

// The reasons for a challenge, beside the codes of a payment that is bad in itself.
const (
	codeRequired = "PAYMENT_REQUIRED"
	codeInvalid  = "PAYMENT_INVALID"
	codeFailed   = "SETTLEMENT_FAILED"
)

// Challenge is x402's request for payment. As an error it means that nothing was charged.
type Challenge struct {
	Version  int                 `json:"x402Version"`
	Code     string              `json:"error"`
	Message  string              `json:"message"`
	Resource x402.Resource       `json:"resource"`
	Accepts  []x402.Requirements `json:"accepts"`
}

func (c *Challenge) Error() string { return c.Code + ": " + c.Message }

func resourceAt(url string) x402.Resource {
	return x402.Resource{URL: url, Description: description, MimeType: "application/json"}
}

func (t *Terms) refuse(url, code, format string, args ...any) *Challenge {
	return &Challenge{x402Version, code, fmt.Sprintf(format, args...), resourceAt(url), t.Offers}
}
