package x402

import (
	"bytes"
	"context"
	"math/big"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/params"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402/internal/contract"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

// The extensions by which a payment also approves Permit2.
const (
	AllowanceByPermit      = "eip2612GasSponsoring"
	AllowanceByTransaction = "erc20ApprovalGasSponsoring"
)

// Allowance is an approval of Permit2, for the payment's token, that travels with
// the payment. It moves nothing by itself.
type Allowance struct {
	Extension string
	Amount    uint256.Int
	Expiry    time.Time // zero for a transaction, which never expires
}

// approval is the signed content of a gas-sponsoring extension.
type approval interface {
	verify(ctx context.Context, c *claim, payer common.Address) (Allowance, error)
}

func refuseAllowance(problem string) error {
	return decision.Refuse(decision.AllowanceNotAllowed,
		"The payment's gas-sponsoring extension %s. Only the payer's approval of Permit2, for the payment's token, may pass.", problem)
}

// readApprovals returns the extensions that are signed. Clients also echo them unused.
func readApprovals(extensions object) (approvals []approval) {
	if len(extensions.members) == 0 {
		return nil
	}
	if info, signed := signedInfo(extensions, AllowanceByPermit, "signature"); signed {
		approvals = append(approvals, &tokenPermit{
			owner: info.address("from"), asset: info.address("asset"), spender: info.address("spender"),
			value: info.amount("amount"), nonce: info.integer("nonce"), deadline: info.integer("deadline"), signature: info.hex("signature"),
		})
	}
	if info, signed := signedInfo(extensions, AllowanceByTransaction, "signedTransaction"); signed {
		approvals = append(approvals, approveTransaction(info.hex("signedTransaction")))
	}
	return approvals
}

func signedInfo(extensions object, name, signedKey string) (info object, signed bool) {
	extension := extensions.open(extensions.get(name))
	info = extension.open(extension.get("info"))
	for _, key := range [...]string{"signature", "signedTransaction"} {
		if extension.text(key) != "" || (key != signedKey && info.text(key) != "") {
			extensions.fail(refuseAllowance("holds a signature in a place where it cannot be checked"))
		}
	}
	return info, info.text(signedKey) != ""
}

// tokenPermit is a signed EIP-2612 message.
type tokenPermit struct {
	owner, asset, spender  common.Address
	value, nonce, deadline uint256.Int
	signature              []byte
}

func (p *tokenPermit) verify(ctx context.Context, c *claim, payer common.Address) (Allowance, error) {
	switch {
	case p.spender != contract.Permit2:
		return Allowance{}, refuseAllowance("lets " + canonical(p.spender) + " take tokens")
	case p.asset != c.token.contract:
		return Allowance{}, refuseAllowance("is for another token")
	case p.owner != payer:
		return Allowance{}, refuseAllowance("is another wallet's")
	}
	digest := c.token.domain(c.offer).Digest(eip712.TokenPermit.Hash(
		eip712.Address(p.owner), eip712.Address(p.spender), p.value.Bytes32(), p.nonce.Bytes32(), p.deadline.Bytes32()))
	err := c.checkSignature(ctx, p.owner, digest, p.signature)
	if isRefusal(err) {
		err = refuseAllowance("is not signed for what it says")
	}
	return Allowance{Extension: AllowanceByPermit, Amount: p.value, Expiry: expiryAt(&p.deadline)}, err
}

// approveTransaction is a whole signed transaction. The fields beside it are only claims.
type approveTransaction []byte

// approvePermit2 is a call of approve(address,uint256), up to its amount.
var approvePermit2 = slices.Concat([]byte{0x09, 0x5e, 0xa7, 0xb3}, common.LeftPadBytes(contract.Permit2[:], wordBytes))

func (raw approveTransaction) verify(_ context.Context, c *claim, payer common.Address) (Allowance, error) {
	var tx types.Transaction
	// Later types can also delegate the account, or buy blob space.
	if tx.UnmarshalBinary(raw) != nil || tx.Type() > types.DynamicFeeTxType {
		return Allowance{}, refuseAllowance("is not a plain transaction")
	}
	chainID := new(big.Int).SetUint64(c.token.chainID)
	amount, isApproval := bytes.CutPrefix(tx.Data(), approvePermit2)
	switch {
	case !tx.Protected() || tx.ChainId().Cmp(chainID) != 0:
		return Allowance{}, refuseAllowance("is valid on another chain")
	case tx.To() == nil || *tx.To() != c.token.contract:
		return Allowance{}, refuseAllowance("calls another contract than the token")
	case !isApproval || len(amount) != wordBytes:
		return Allowance{}, refuseAllowance("does something else than approve Permit2")
	case tx.Value().Sign() != 0:
		return Allowance{}, refuseAllowance("sends the chain's own coin")
	case tx.Cost().Cmp(maxApprovalFee(c.token.chainID)) > 0:
		return Allowance{}, refuseAllowance("could spend more on gas than the limit of " + maxApprovalFee(c.token.chainID).String() + " wei")
	}
	if sender, err := types.Sender(types.LatestSignerForChainID(chainID), &tx); err != nil || sender != payer {
		return Allowance{}, refuseAllowance("is not signed by the payer")
	}
	return Allowance{Extension: AllowanceByTransaction, Amount: *new(uint256.Int).SetBytes(amount)}, nil
}

// cheapCoinChains pay for gas in a coin worth about a dollar or less, and so in many more wei:
// Flare, XDC, Polygon, Monad, Sonic, Stable, Sei, Arc and Celo, with their test networks.
var cheapCoinChains = []uint64{14, 50, 51, 137, 80002, 143, 10143, 146, 988, 2201, 1328, 1329, 5042, 5042002, 42220, 11142220}

// maxApprovalFee bounds the gas of an approval, which no budget counts since the chain's coin has no price here.
func maxApprovalFee(chainID uint64) *big.Int {
	if slices.Contains(cheapCoinChains, chainID) {
		return big.NewInt(params.Ether / 10)
	}
	return big.NewInt(params.Ether / 1000)
}

func (c *claim) checkApprovals(ctx context.Context, approvals []approval, t *Terms) error {
	for _, a := range approvals {
		if c.token.chainID == 0 {
			return refuseAllowance("is for an EVM chain, and the payment is not")
		}
		allowance, err := a.verify(ctx, c, common.HexToAddress(t.Payer))
		if err != nil {
			return err
		}
		t.Allowances = append(t.Allowances, allowance)
	}
	return nil
}
