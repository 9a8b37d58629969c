// Package selling sells decisions to wallets, for one x402 payment each. It holds
// no key: a facilitator cashes the payments, and the store knows where each stands.
package selling

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/x402"
)

var defaultPerPayment, defaultDaily = decision.MustMoney("100"), decision.MustMoney("1000")

// Price is the offer to sell decisions, as users write it.
type Price struct {
	// Amount is what one decision costs, in dollars.
	Amount *decision.Money `json:"amount"`
	Accept []Accept        `json:"accept,omitempty"`
	// Facilitator has no default: it is trusted to say that money has moved.
	Facilitator *Facilitator `json:"facilitator,omitempty"`
	// Limits bound the purchases that each paying wallet is allowed. Default:
	// 100 a payment and 1000 a day.
	Limits decision.Caps `json:"limits,omitzero"`
	Source config.Source `json:"source,omitempty"`
}

// Accept is one way to be paid.
type Accept struct {
	Network string `json:"network"`
	PayTo   string `json:"pay_to"`
	// Asset is a token's address. Default: the network's usual stablecoin.
	Asset string `json:"asset,omitempty"`
}

// Facilitator is where payments are verified and settled.
type Facilitator struct {
	// URL and the values of Headers take {env.NAME} and {file.PATH}.
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Terms is a checked Price.
type Terms struct {
	Price  decision.Money
	Offers []x402.Requirements

	// challenge is Offers as a buyer reads them, in the same order.
	challenge         *x402.Challenge
	facilitator       *x402.Facilitator
	perPayment, daily decision.Money
}

// Compile checks the price against the assets that are known.
func (p *Price) Compile(assets *x402.Reader, expand config.Expand) (*Terms, error) {
	terms, err := p.compile(assets, expand)
	if err != nil {
		return nil, p.Source.Blame(fmt.Errorf("price: %w", err))
	}
	return terms, nil
}

func (p *Price) compile(assets *x402.Reader, expand config.Expand) (terms *Terms, err error) {
	switch {
	case p.Amount == nil || p.Amount.IsZero():
		return nil, errors.New("it must be above zero: without a price, decisions are free to agents and closed to others")
	case len(p.Accept) == 0:
		return nil, errors.New("it needs a way to be paid, such as `accept base 0xYourAddress`")
	case p.Facilitator == nil:
		return nil, errors.New("it needs `facilitator URL`: there is no default, because that service is trusted to say that you were paid")
	}
	terms = &Terms{Price: *p.Amount, perPayment: *cmp.Or(p.Limits.PerPayment, &defaultPerPayment), daily: *cmp.Or(p.Limits.Daily, &defaultDaily)}
	for _, accept := range p.Accept {
		offer, err := accept.compile(assets, terms.Price)
		if err == nil && slices.ContainsFunc(terms.Offers, func(other x402.Requirements) bool {
			return other.Network == offer.Network && other.Asset == offer.Asset
		}) {
			err = errors.New("it is given twice: keep one")
		}
		if err != nil {
			return nil, fmt.Errorf("accept %s: %w", accept.Network, err)
		}
		terms.Offers = append(terms.Offers, offer)
	}
	if terms.facilitator, err = p.Facilitator.compile(expand); err != nil {
		return nil, fmt.Errorf("facilitator: %w", err)
	}
	written, err := json.Marshal(Challenge{Version: x402Version, Accepts: terms.Offers})
	if err == nil {
		terms.challenge, err = x402.ReadChallenge(nil, written)
	}
	return terms, err
}

func (a Accept) compile(assets *x402.Reader, price decision.Money) (x402.Requirements, error) {
	network, networkErr := x402.ParseNetwork(a.Network)
	payTo, err := x402.ParseAddress(a.PayTo)
	if err := cmp.Or(networkErr, err); err != nil {
		return x402.Requirements{}, err
	}
	known := assets.Assets(network)
	if a.Asset != "" {
		wanted, err := x402.ParseAddress(a.Asset)
		if err != nil {
			return x402.Requirements{}, err
		}
		known = slices.DeleteFunc(known, func(asset x402.Asset) bool { return asset.Address != wanted })
	}
	if len(known) == 0 {
		return x402.Requirements{}, errors.New("no such asset is known there: describe the token in an asset block")
	}
	return x402.NewRequirements(known[0], payTo, price)
}

func (f *Facilitator) compile(expand config.Expand) (*x402.Facilitator, error) {
	address, addressErr := expand(f.URL)
	header, err := config.CompileHeaders(f.Headers, expand)
	if err := cmp.Or(addressErr, err); err != nil {
		return nil, err
	}
	link, err := url.Parse(address)
	if err == nil && len(header) > 0 && link.Scheme == "http" && link.Hostname() != "localhost" && !net.ParseIP(link.Hostname()).IsLoopback() {
		return nil, errors.New("its headers would cross the network in the clear: use https")
	}
	return x402.NewFacilitator(address, header)
}
