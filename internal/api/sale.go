package api

import (
	"context"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

// Receipt is x402's word on a payment that was settled.
type Receipt struct {
	Success     bool   `json:"success"`
	Transaction string `json:"transaction"`
	Network     string `json:"network"`
}

// paymentCopies gathers the payment from the three places where it may come.
func (c *Call) paymentCopies(argument payment) []string {
	copies := []string{string(argument), string(paymentIn(c.Payment))}
	for _, name := range x402.PaymentHeaders {
		copies = append(copies, c.Header[name]...)
	}
	return slices.Compact(slices.DeleteFunc(copies, func(text string) bool { return strings.TrimSpace(text) == "" }))
}

func (s *Server) sell(ctx context.Context, call *Call, question *firewall.Question, payment []string) (*firewall.Decision, error) {
	url := call.Origin + authorizePath
	if call.Door == DoorMCP {
		url = "mcp://tool/safe4_authorize"
	}
	made, err := s.Seller.Sell(ctx, question, url, payment)
	if err == nil {
		call.Receipt = &Receipt{true, made.Payment.Transaction, made.Payment.Network}
	}
	return made, err
}
