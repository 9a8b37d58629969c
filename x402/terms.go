// Package x402 reads the x402 wire: challenges, payments and settlement
// answers. It reduces every scheme to one value, [Terms], taken from what was
// signed. It has no policy, no storage and no clock.
//
// An error that is a [*decision.Refusal] means "no". Any other error means
// "could not decide". Neither quotes a signature.
package x402

import (
	"time"

	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/decision"
)

// The schemes that this package reads.
const (
	SchemeExact       = "exact"
	SchemeUpto        = "upto"
	SchemeAuthCapture = "auth-capture"
	SchemeBatch       = "batch-settlement"
)

// The ways in which a signature moves money.
const (
	MethodEIP3009       = "eip3009"
	MethodPermit2       = "permit2"
	MethodGateway       = "circle-gateway"
	MethodVoucher       = "voucher"
	MethodSPLTransfer   = "spl-transfer"
	MethodSolanaChannel = "channel"
)

// Terms is what a payment allows its holder to do, whatever its scheme.
// Addresses are canonical, so == compares them.
type Terms struct {
	Version        int
	Scheme, Method string
	Asset          Asset
	Payer          string
	// Payees is everyone who can receive a part of Amount. The first is the main payee.
	Payees []string
	// Delegates is whoever the payment names to decide how much of Amount
	// moves. They cannot send it to anyone but Payees.
	Delegates []string
	// Amount is the most that can move, in atomic units.
	Amount uint256.Int
	// Expiry is zero if none is signed.
	Expiry time.Time
	// Identity is shared by payments of which at most one can be cashed. It
	// holds no secret, and is empty for an offer.
	Identity string
	// Digest is what was signed: the same Identity with another Digest is other terms.
	Digest [32]byte
	// Nonce is the key under which the chain records use: the EIP-3009 or
	// Permit2 nonce, or the SHA-256 of a Solana message. A voucher has none.
	Nonce [32]byte
	// Via is the contract or Solana account that the signature hands the tokens to
	// on their way to the payees. It is empty for a plain EIP-3009 transfer, and for an offer.
	Via string
	// Channel is set for batch-settlement alone. Amount is then the deposit, or a bare voucher's total.
	Channel    *Channel
	Allowances []Allowance
}

// Value is Amount in dollars, rounded up.
func (t Terms) Value() decision.Money { return t.Asset.Value(&t.Amount) }

// lastSecond ends the year 9999. Later times do not survive being written as text.
const lastSecond = 253402300799

// expiryAt turns signed Unix seconds into a time, however large they are.
func expiryAt(seconds *uint256.Int) time.Time {
	if seconds.GtUint64(lastSecond) {
		return time.Unix(lastSecond, 0).UTC()
	}
	return time.Unix(int64(seconds.Uint64()), 0).UTC() //nolint:gosec // bounded above
}
