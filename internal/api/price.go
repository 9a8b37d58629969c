package api

import (
	"context"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

const authorizePath = "/v1/authorize"

// Receipt is x402's word on a payment that was settled.
type Receipt struct {
	Success     bool   `json:"success"`
	Transaction string `json:"transaction"`
	Network     string `json:"network"`
}

type priceList struct {
	Status  string              `json:"status"`
	Price   decision.Money      `json:"price" jsonschema:"What one decision costs a caller with no token, in dollars."`
	Accepts []x402.Requirements `json:"accepts" jsonschema:"The x402 version 2 offers. Empty when decisions are not sold."`
}

// discovery follows no standard, for there is none. Directories read resources.
type discovery struct {
	Version     int                 `json:"version"`
	X402Version int                 `json:"x402Version"`
	Resources   []string            `json:"resources" jsonschema:"The URLs that take payment."`
	Accepts     []x402.Requirements `json:"accepts"`
}

func (s *Server) priceOperations() []*Operation {
	prices := priceList{Status: statusOK}
	if s.Seller != nil {
		prices.Price, prices.Accepts = s.Seller.Price, s.Seller.Offers
	}
	return []*Operation{
		Define(Operation{
			Route: "GET /v1/price", Tool: "safe4_price", Title: "Price of a decision", Public: true, Tolerant: true, ReadOnly: true, Idempotent: true,
			Description: "Shows what one safe4_authorize call costs, and how it can be paid. Call it first if you have no token. It is free, and an agent with a token never pays.",
		}, func(context.Context, *Call, *struct{}) (priceList, error) { return prices, nil }),
		Define(Operation{
			Route: "GET /.well-known/x402", Title: "x402 discovery", Public: true,
			Description: "Lists what this server sells over x402.",
		}, func(_ context.Context, call *Call, _ *struct{}) (discovery, error) {
			found := discovery{Version: 1, X402Version: 2, Accepts: prices.Accepts}
			if s.Seller != nil {
				found.Resources = []string{call.Origin + authorizePath}
			}
			return found, nil
		}),
	}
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
