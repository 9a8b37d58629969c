package selling_test

import (
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/selling"
	"github.com/safe4-proxy/safe4/x402"
)

const payee, token = "0x2222222222222222222222222222222222222222", "0x0000000000000000000000000000000000003009"

func compile(t *testing.T, edit func(*selling.Price)) (*selling.Terms, error) {
	assets, err := x402.NewReader([]x402.Asset{
		{Network: "eip155:31337", Address: token, Decimals: 18, USD: decision.MustMoney("3"), Name: "Test", Version: "1"},
		{Network: "eip155:31338", Address: token, Decimals: 6, USD: decision.MustMoney("1")},
	})
	if err != nil {
		t.Fatal(err)
	}
	price := &selling.Price{
		Amount: new(decision.MustMoney("0.01")), Accept: []selling.Accept{{Network: "base", PayTo: payee}},
		Facilitator: &selling.Facilitator{URL: "https://facilitator.example", Headers: map[string]string{"Authorization": "key"}},
	}
	edit(price)
	return price.Compile(assets, func(text string) (string, error) { return text, nil })
}

func TestPriceIsAskedInEachAssetsOwnUnits(t *testing.T) {
	terms, err := compile(t, func(p *selling.Price) {
		p.Accept = append(p.Accept, selling.Accept{Network: "eip155:31337", PayTo: payee},
			selling.Accept{Network: "celo", PayTo: payee, Asset: "0x48065fbBE25f71C9282ddf5e1cD6D6A887483D5e"})
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"10000 USD Coin", "3333333333333333 Test", "10000 Tether USD"} {
		if got := terms.Offers[i].Amount + " " + terms.Offers[i].Extra.Name; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPriceThatCannotWorkSaysWhy(t *testing.T) {
	for want, edit := range map[string]func(*selling.Price){
		"above zero":       func(p *selling.Price) { p.Amount = new(decision.Money) },
		"smallest unit":    func(p *selling.Price) { p.Amount = new(decision.MustMoney("0.0000001")) },
		"a way to be paid": func(p *selling.Price) { p.Accept = nil },
		"given twice": func(p *selling.Price) {
			p.Accept = append(p.Accept, selling.Accept{Network: "eip155:8453", PayTo: payee})
		},
		"no address":          func(p *selling.Price) { p.Accept[0].PayTo = "0x" + strings.Repeat("0", 40) },
		"only an EVM network": func(p *selling.Price) { p.Accept[0].Network = "solana" },
		"asset block":         func(p *selling.Price) { p.Accept[0].Network = "eip155:5" },
		"no such asset":       func(p *selling.Price) { p.Accept[0].Asset = token },
		"eip712":              func(p *selling.Price) { p.Accept[0].Network = "eip155:31338" },
		"EIP-3009":            func(p *selling.Price) { p.Accept[0].Network = "megaeth" },
		"there is no default": func(p *selling.Price) { p.Facilitator = nil },
		"must be a URL":       func(p *selling.Price) { p.Facilitator.URL = "facilitator.example" },
		"use https":           func(p *selling.Price) { p.Facilitator.URL = "http://facilitator.example" },
	} {
		if _, err := compile(t, edit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
