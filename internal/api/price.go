package api

import (
	"context"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402"
)

const authorizePath = "/v1/authorize"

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
