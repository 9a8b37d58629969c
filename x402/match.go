package x402

import (
	"cmp"
	"slices"
	"strings"

	"github.com/holiman/uint256"
)

// difference is how signed terms depart from an offer. A higher closeness means that more agreed before it.
type difference struct {
	closeness               int
	field, signed, expected string
}

// compare returns nil if t answers the offered terms.
func compare(t, offered *Terms) *difference {
	switch {
	case t.Asset.Network != offered.Asset.Network:
		return &difference{1, "network", string(t.Asset.Network), string(offered.Asset.Network)}
	case t.Scheme != offered.Scheme:
		return &difference{2, "scheme", t.Scheme, offered.Scheme}
	case t.Asset.Address != offered.Asset.Address:
		return &difference{3, "asset", t.Asset.Address, quoted(offered.Asset.Address)}
	case !slices.Equal(t.Payees, offered.Payees) && !t.paysTokenAccountOf(offered.Payees[0]):
		return &difference{4, "payee", list(t.Payees), list(offered.Payees)}
	case !t.price().Eq(offered.price()):
		return &difference{5, "amount", t.price().Dec(), offered.price().Dec()}
	case !slices.Equal(t.Delegates, offered.Delegates):
		return &difference{6, "settling party", list(t.Delegates), list(offered.Delegates)}
	}
	return nil
}

// price is the amount that an offer states. In a channel the client chooses how much to deposit beyond it.
func (t *Terms) price() *uint256.Int {
	if t.Channel != nil {
		return &t.Channel.Price
	}
	return &t.Amount
}

func list(addresses []string) string { return cmp.Or(strings.Join(addresses, " and "), "nobody") }

// Match finds the offer that signed terms answer. If there is none, the refusal says how the closest differs.
func (c *Challenge) Match(t Terms) (Offer, error) {
	var closest *difference
	for i := range c.Offers {
		offered, err := c.Offers[i].terms()
		if err != nil {
			continue
		}
		d := compare(&t, &offered)
		if d == nil {
			return c.Offers[i], nil
		}
		if closest == nil || d.closeness > closest.closeness {
			closest = d
		}
	}
	if closest == nil {
		return Offer{}, mismatch("The seller made no readable offer that this payment could answer.")
	}
	return Offer{}, mismatch("The signed %s is %s, but the seller's offer says %s.", closest.field, closest.signed, closest.expected)
}
