package x402test

import (
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/gagliardetto/solana-go"

	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/internal/contract"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

// Way is a scheme together with how it is signed.
type Way string

// The ways to pay. Each BatchDeposit and BatchVoucher opens a channel of its own, so they may arrive in any order.
const (
	EIP3009          Way = "eip3009"
	Permit2          Way = "permit2"
	SponsoredPermit2 Way = "permit2-eip2612"
	Upto             Way = "upto"
	Gateway          Way = "circle-gateway"
	AuthCapture      Way = "auth-capture"
	BatchDeposit     Way = "batch-deposit"
	BatchVoucher     Way = "batch-voucher"
	SolanaExact      Way = "solana-exact"
	SolanaUpto       Way = "solana-upto"
)

// Ways lists them all.
var Ways = []Way{EIP3009, Permit2, SponsoredPermit2, Upto, Gateway, AuthCapture, BatchDeposit, BatchVoucher, SolanaExact, SolanaUpto}

// By is the same listing, to be paid another way. For Solana it moves to the devnet, and gets a PayTo there.
func (l Listing) By(way Way) Listing {
	if l.Way = way; strings.HasPrefix(string(way), "solana") {
		l.Network, l.Asset, l.PayTo = "solana-devnet", "", solana.PublicKey(eip712.HashWords(address(l.PayTo))).String()
	}
	return l
}

// The seller's own key, wherever a scheme names one to settle with, and the times that schemes leave to it.
var (
	settler       = common.HexToAddress("0x5e771e0000000000000000000000000000000001").Hex()
	solanaSettler = solana.PublicKey{0x5e, 0x77, 0x1e}
)

const withdrawDelay, lastDeadline = 900, 4102444800

var ways = map[Way]struct {
	scheme  string
	extra   object
	payload func(order) object
}{
	EIP3009:          {x402.SchemeExact, nil, order.transfer},
	Permit2:          {x402.SchemeExact, object{"assetTransferMethod": x402.MethodPermit2}, order.exactPermit},
	SponsoredPermit2: {x402.SchemeExact, object{"assetTransferMethod": x402.MethodPermit2}, order.sponsoredPermit},
	Upto:             {x402.SchemeUpto, object{"assetTransferMethod": x402.MethodPermit2, "facilitatorAddress": settler}, order.uptoPermit},
	Gateway:          {x402.SchemeExact, object{"name": contract.GatewayName, "version": "1", "verifyingContract": contract.GatewayTestnets.Hex()}, order.gatewayTransfer},
	AuthCapture: {x402.SchemeAuthCapture, object{
		"captureAuthorizer": settler, "feeRecipient": settler, "minFeeBps": 0, "maxFeeBps": 0, "captureDeadline": lastDeadline, "refundDeadline": lastDeadline,
	}, order.hold},
	BatchDeposit: {x402.SchemeBatch, object{"receiverAuthorizer": settler, "withdrawDelay": withdrawDelay}, order.deposit},
	BatchVoucher: {x402.SchemeBatch, object{"receiverAuthorizer": settler, "withdrawDelay": withdrawDelay}, order.voucher},
	SolanaExact:  {x402.SchemeExact, object{"feePayer": solanaSettler}, order.splTransfer},
	SolanaUpto:   {x402.SchemeUpto, object{"feePayer": solanaSettler, "receiverAuthorizer": solanaSettler, "withdrawDelay": withdrawDelay}, order.channelOpening},
}

// order is one payment being signed.
type order struct {
	Listing
	*Wallet
	nonce       [32]byte
	expiry      uint64
	tokenDomain eip712.Domain
	// payment is the envelope, to which a way may add extensions.
	payment object
}
