package caddymodule

import (
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/selling"
)

// Selling holds the settings of safe4_api.
type Selling struct {
	// Price sells decisions to callers that have no token. Default: they are refused.
	Price *selling.Price `json:"price,omitempty"`

	saleTerms *selling.Terms
	seller    *selling.Seller
}

func (s *Selling) options(d *caddyfile.Dispenser) options {
	return options{"price": {usage: "DOLLARS { … }", least: 1, most: 2, parse: func(args []string) error {
		amount, err := decision.ParseMoney(strings.Join(args, " "))
		if err != nil {
			return err
		}
		s.Price = &selling.Price{Amount: &amount, Source: sourceOf(d)}
		return priceOptions(d, s.Price).parse(d, "price")
	}}}
}

func priceOptions(d *caddyfile.Dispenser, price *selling.Price) options {
	return options{
		"accept": {usage: "NETWORK YOUR_ADDRESS [ASSET]", least: 2, most: 3, repeats: true, parse: func(args []string) error {
			price.Accept = append(price.Accept, selling.Accept{Network: args[0], PayTo: args[1], Asset: strings.Join(args[2:], "")})
			return nil
		}},
		"facilitator": block("URL", func(args []string) error {
			price.Facilitator = &selling.Facilitator{URL: args[0]}
			return options{"header": header(&price.Facilitator.Headers)}.parse(d, "facilitator")
		}),
		"limits": block("", func([]string) error { return capOptions(&price.Limits).parse(d, "limits") }),
	}
}

func (s *Selling) provision(app *App) (err error) {
	if s.Price != nil {
		s.saleTerms, err = s.Price.Compile(app.policy.Reader, app.expandSecret)
	}
	return err
}

func (s *Selling) start(app *App) error {
	if s.saleTerms != nil {
		s.seller = &selling.Seller{Terms: s.saleTerms, Firewall: app.firewall}
		app.workers = append(app.workers, s.seller.Run)
	}
	return nil
}
