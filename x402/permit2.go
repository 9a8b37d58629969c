package x402

import (
	"context"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

// Permit2Address is the contract that records the nonces of [MethodPermit2], on every chain.
const Permit2Address = "0x000000000022d473030f116ddee9f6b43ac78ba3"

var (
	permit2Contract = common.HexToAddress(Permit2Address)
	exactProxy      = common.HexToAddress("0x402085c248EeA27D92E8b30b2C58ed07f9E20001")
	uptoProxy       = common.HexToAddress("0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002")
)

const (
	permitFields          = "(TokenPermissions permitted,address spender,uint256 nonce,uint256 deadline"
	permissionsDefinition = "TokenPermissions(address token,uint256 amount)"
	exactDefinition       = "Witness(address to,uint256 validAfter)"
	uptoDefinition        = "Witness(address to,address facilitator,uint256 validAfter)"
	depositDefinition     = "DepositWitness(bytes32 channelId)"
	witnessedPermit       = "PermitWitnessTransferFrom" + permitFields
)

var (
	permissionsType    = eip712.NewType(permissionsDefinition)
	exactWitnessType   = eip712.NewType(exactDefinition)
	uptoWitnessType    = eip712.NewType(uptoDefinition)
	depositWitnessType = eip712.NewType(depositDefinition)

	plainPermitType   = eip712.NewType("PermitTransferFrom" + permitFields + ")" + permissionsDefinition)
	exactPermitType   = eip712.NewType(witnessedPermit + ",Witness witness)" + permissionsDefinition + exactDefinition)
	uptoPermitType    = eip712.NewType(witnessedPermit + ",Witness witness)" + permissionsDefinition + uptoDefinition)
	depositPermitType = eip712.NewType(witnessedPermit + ",DepositWitness witness)" + depositDefinition + permissionsDefinition)
)

// permit is a signed Permit2 transfer.
type permit struct {
	from, token, spender    common.Address
	amount, nonce, deadline uint256.Int
	signature               []byte
}

func readPermit(o object, signature []byte) *permit {
	permitted := o.object("permitted")
	return &permit{
		from: o.address("from"), token: permitted.address("token"), amount: permitted.amount("amount"),
		spender: o.address("spender"), nonce: o.integer("nonce"), deadline: o.integer("deadline"), signature: signature,
	}
}

// check proves the permit and fills in all but the payees. Permit2 lets the spender send
// the tokens anywhere, so a payee means something only if the spender is the scheme's own contract.
func (p *permit) check(ctx context.Context, c *claim, t *Terms, spender common.Address, kind eip712.Type, witness ...eip712.Word) error {
	t.Method, t.Payer, t.Amount, t.Expiry = MethodPermit2, canonical(p.from), p.amount, expiryAt(&p.deadline)
	t.Nonce, t.Via, t.Identity = p.nonce.Bytes32(), canonical(spender), c.identity(MethodPermit2, t.Payer, p.nonce.Dec())
	fields := append([]eip712.Word{
		permissionsType.Hash(eip712.Address(p.token), p.amount.Bytes32()), eip712.Address(p.spender), t.Nonce, p.deadline.Bytes32(),
	}, witness...)
	t.Digest = eip712.NewUnversionedDomain("Permit2", c.token.chainID, permit2Contract).Digest(kind.Hash(fields...))
	if err := c.checkSignature(ctx, p.from, t.Digest, p.signature); err != nil {
		return err
	}
	if p.spender != spender {
		return mismatch("The signed spender is %s, which could send the money anywhere; it must be the scheme's contract, %s.", canonical(p.spender), t.Via)
	}
	return c.checkAsset(canonical(p.token))
}

// proxyPermit is `exact` or `upto` by Permit2.
type proxyPermit struct {
	*permit
	upto            bool
	to, facilitator common.Address
	validAfter      uint256.Int
}

func readUpto(payload object) proof { return readProxyPermit(payload, true) }

func readProxyPermit(payload object, upto bool) proof {
	o := payload.object("permit2Authorization")
	witness := o.object("witness")
	p := &proxyPermit{
		permit: readPermit(o, payload.hex("signature")), upto: upto,
		to: witness.address("to"), validAfter: witness.integer("validAfter"),
	}
	if upto {
		p.facilitator = witness.address("facilitator")
	}
	return p
}

func (p *proxyPermit) verify(ctx context.Context, c *claim, t *Terms) error {
	t.Payees = []string{canonical(p.to)}
	to, validAfter := eip712.Address(p.to), p.validAfter.Bytes32()
	if !p.upto {
		return p.check(ctx, c, t, exactProxy, exactPermitType, exactWitnessType.Hash(to, validAfter))
	}
	t.Delegates = []string{canonical(p.facilitator)}
	return p.check(ctx, c, t, uptoProxy, uptoPermitType, uptoWitnessType.Hash(to, eip712.Address(p.facilitator), validAfter))
}

func quoteUpto(o *Offer, t *Terms) error {
	t.Method = MethodPermit2
	return o.delegate(t, "facilitatorAddress", o.extra.facilitator)
}
