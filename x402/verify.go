package x402

import (
	"context"
	"errors"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
)

// scheme is how one x402 scheme works on one family of chains.
type scheme struct {
	// quote completes the terms that the common fields of an offer give.
	quote func(o *Offer, t *Terms) error
	// read parses a payload, and reports faults through it.
	read func(payload object) proof
}

// proof is the signed part of a payment.
type proof interface {
	// verify checks the signatures as if made for c, and fills in what they allow.
	verify(ctx context.Context, c *claim, t *Terms) error
}

// claim is the unsigned half of a payment: the offer that it says it answers, and that offer's token.
type claim struct {
	reader *Reader
	offer  *Offer
	token  *token
}

// identity names a nonce among those that a contract keeps for an owner.
func (c *claim) identity(contract, owner, nonce string) string {
	return identityOn(c.token.Network, contract, owner, nonce)
}

func (c *claim) checkAsset(signed string) error {
	if signed != c.token.Address {
		return mismatch("The signed asset is %s, but the payment is given as one in %s.", signed, c.token.Address)
	}
	return nil
}

type schemeKey struct{ family, name string }

var schemes = map[schemeKey]scheme{
	{familyEVM, SchemeExact}:       {quoteExact, readExact},
	{familyEVM, SchemeUpto}:        {quoteUpto, readUpto},
	{familyEVM, SchemeAuthCapture}: {quoteAuthCapture, readAuthCapture},
	{familyEVM, SchemeBatch}:       {quoteBatch, readBatch},
	{familySolana, SchemeExact}:    {quoteSolanaExact, readSolanaExact},
	{familySolana, SchemeUpto}:     {quoteSolanaUpto, readSolanaUpto},
}

func schemeFor(name string, network Network) (scheme, error) {
	if _, err := ParseNetwork(string(network)); err != nil {
		return scheme{}, unsupported("The network %s is not supported: only EVM chains and Solana are.", quoted(string(network)))
	}
	s, ok := schemes[schemeKey{network.family(), name}]
	if !ok {
		return scheme{}, unsupported("The scheme %s is not supported on %s.", quoted(name), network)
	}
	return s, nil
}

// Verify checks a payment's signatures, and that its unsigned claims agree with
// them. The hint may be nil. It serves v1, whose payments do not name their asset.
func (r *Reader) Verify(ctx context.Context, p *Payment, hint *Challenge) (Terms, error) {
	if p == nil || p.proof == nil {
		return Terms{}, malformed("The request carries no payment.")
	}
	if p.accepted == nil {
		return r.verifyV1(ctx, p, hint)
	}
	claimed, err := p.accepted.terms()
	if err != nil {
		return Terms{}, err
	}
	t, err := r.verifyAs(ctx, p, p.accepted)
	if err != nil {
		return Terms{}, err
	}
	if d := compare(&t, &claimed); d != nil {
		return Terms{}, mismatch("The signed %s is %s, but the payment's accepted terms say %s.", d.field, d.signed, d.expected)
	}
	return t, nil
}

func (r *Reader) verifyAs(ctx context.Context, p *Payment, o *Offer) (Terms, error) {
	token, err := r.token(o.Network, o.Asset)
	if err != nil {
		return Terms{}, err
	}
	t := Terms{Version: p.Version, Scheme: p.Scheme, Asset: token.Asset}
	c := &claim{reader: r, offer: o, token: token}
	if err := p.proof.verify(ctx, c, &t); err != nil {
		return Terms{}, err
	}
	if err := c.checkApprovals(ctx, p.approvals, &t); err != nil {
		return Terms{}, err
	}
	return t, nil
}

// verifyV1 tries each offer that the payment could answer. If none fits, the likeliest one explains why.
func (r *Reader) verifyV1(ctx context.Context, p *Payment, hint *Challenge) (Terms, error) {
	var first error
	for _, o := range r.candidates(p, hint) {
		t, err := r.verifyAs(ctx, p, &o)
		if !isRefusal(err) {
			return t, err
		}
		if first == nil || explains(err) > explains(first) {
			first = err
		}
	}
	if first == nil {
		first = decision.Refuse(decision.AssetUnknown,
			"No asset is known on %s. The operator can add one with the asset option.", p.Network)
	}
	return Terms{}, first
}

// explains ranks the refusals of v1's guesses: a wrong guess causes the first two kinds by itself.
func explains(err error) int {
	switch refusal, _ := errors.AsType[*decision.Refusal](err); refusal.Code {
	case decision.SignatureInvalid, decision.AssetUnknown:
		return 0
	default:
		return 1
	}
}

// candidates lists the seller's offers of the payment's kind, then the network's other assets.
func (r *Reader) candidates(p *Payment, hint *Challenge) []Offer {
	const maxHinted = 8 // each costs a signature check, and the seller chooses how many there are
	var offers []Offer
	add := func(o Offer) {
		if !slices.ContainsFunc(offers, func(seen Offer) bool {
			return seen.Asset == o.Asset && seen.extra == o.extra && (seen.PayTo == o.PayTo || !p.NeedsChallenge())
		}) {
			offers = append(offers, o)
		}
	}
	if hint != nil {
		for _, o := range hint.Offers {
			if o.fault == nil && o.Scheme == p.Scheme && o.Network == p.Network && len(offers) < maxHinted {
				add(o)
			}
		}
	}
	for _, t := range r.tokens[p.Network] {
		add(Offer{Scheme: p.Scheme, Network: p.Network, Asset: t.Address, extra: extra{name: t.Name, version: t.Version}})
	}
	return offers
}
