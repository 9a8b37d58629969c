package x402

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

// Asset is a token whose worth is known.
type Asset struct {
	Network         Network
	Address, Symbol string
	Decimals        uint8
	// USD is the price of one whole token.
	USD decision.Money
	// Name and Version are the token's EIP-712 domain, for payments that do not state it.
	Name, Version string
}

// Value is an amount in atomic units as dollars, rounded up.
func (a Asset) Value(atomic *uint256.Int) decision.Money {
	return decision.TokenValue(atomic, a.Decimals, a.USD)
}

// token is an asset, with what checking a signature needs worked out once.
type token struct {
	Asset
	chainID                               uint64
	contract                              common.Address
	ownDomain, permit2Domain, batchDomain eip712.Domain
}

func newToken(a Asset) *token {
	t := &token{Asset: a, chainID: a.Network.ChainID()}
	if t.chainID != 0 {
		t.contract = common.HexToAddress(a.Address)
		t.ownDomain = eip712.NewDomain(a.Name, a.Version, t.chainID, t.contract)
		t.permit2Domain, t.batchDomain = eip712.Permit2Domain(t.chainID), eip712.BatchDomain(t.chainID)
	}
	return t
}

// domain is the token's separator under the name that an offer gives it. Any
// name is safe to try: the separator still binds the signature to this contract and chain.
func (t *token) domain(o *Offer) eip712.Domain {
	name, version := cmp.Or(o.extra.name, t.Name), cmp.Or(o.extra.version, t.Version)
	if name == t.Name && version == t.Version {
		return t.ownDomain
	}
	return eip712.NewDomain(name, version, t.chainID, t.contract)
}

// Reader turns offers and payments into Terms. It is safe for concurrent use.
type Reader struct {
	// Chains returns a client for a network, or nil if there is none. Only
	// smart wallets need it. It is optional, and must be set before first use.
	Chains func(Network) ethereum.ContractCaller

	tokens map[Network][]*token
}

// NewReader knows the built-in dollar stablecoins and the extra assets. An extra
// one replaces a built-in one at its address, and inherits names that it leaves empty.
func NewReader(extra []Asset) (*Reader, error) {
	r := &Reader{tokens: make(map[Network][]*token)}
	for _, a := range slices.Concat(builtInAssets(), extra) {
		if err := r.add(a); err != nil {
			return nil, fmt.Errorf("asset %s: %w", quoted(a.Address), err)
		}
	}
	return r, nil
}

func (r *Reader) add(a Asset) (err error) {
	if a.Network, err = ParseNetwork(string(a.Network)); err != nil {
		return err
	}
	if a.Address, err = ParseAddress(a.Address); err != nil {
		return err
	}
	if _, ok := a.Network.address(a.Address); !ok {
		return fmt.Errorf("that kind of address does not exist on %s", a.Network)
	}
	if a.USD.IsZero() {
		return fmt.Errorf("it needs a price above zero, or no budget would limit it on %s", a.Network)
	}
	if known := r.find(a.Network, a.Address); known != nil {
		a.Symbol, a.Name, a.Version = cmp.Or(a.Symbol, known.Symbol), cmp.Or(a.Name, known.Name), cmp.Or(a.Version, known.Version)
		*known = *newToken(a)
		return nil
	}
	r.tokens[a.Network] = append(r.tokens[a.Network], newToken(a))
	return nil
}

func builtInAssets() (assets []Asset) {
	dollar := decision.MustMoney("1")
	for _, f := range evmTokens {
		for chainID, address := range f.addresses {
			assets = append(assets, Asset{
				Network: evmNetwork(chainID), Address: address, Symbol: f.symbol,
				Decimals: f.decimals, USD: dollar, Name: f.name, Version: f.version,
			})
		}
	}
	for _, t := range solanaTokens {
		for network, mint := range map[Network]string{solanaMainnet: t.mainnet, solanaDevnet: t.test, solanaTestnet: t.test} {
			if mint != "" {
				assets = append(assets, Asset{Network: network, Address: mint, Symbol: t.symbol, Decimals: solanaDecimals, USD: dollar})
			}
		}
	}
	return assets
}

// Assets lists the assets known on a network, the usual one first.
func (r *Reader) Assets(n Network) (assets []Asset) {
	for _, t := range r.tokens[n] {
		assets = append(assets, t.Asset)
	}
	return assets
}

func (r *Reader) find(n Network, address string) *token {
	for _, t := range r.tokens[n] {
		if t.Address == address {
			return t
		}
	}
	return nil
}

func (r *Reader) token(n Network, address string) (*token, error) {
	if t := r.find(n, address); t != nil {
		return t, nil
	}
	return nil, decision.Refuse(decision.AssetUnknown,
		"The asset %s on %s is not known, so it has no price. The operator can add it with the asset option.", quoted(address), n)
}
