package x402test

import (
	"strconv"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/internal/contract"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

var zero eip712.Word

func address(text string) eip712.Word { return eip712.Address(common.HexToAddress(text)) }

func (o order) payer() eip712.Word  { return eip712.Address(o.address) }
func (o order) amount() eip712.Word { return uint256.MustFromDecimal(o.Amount).Bytes32() }
func (o order) deadline() string    { return strconv.FormatUint(o.expiry, 10) }

func (o order) sign(digest eip712.Word) string {
	signature := must(crypto.Sign(digest[:], o.key))
	signature[crypto.RecoveryIDOffset] += 27
	return hexutil.Encode(signature)
}

func (o order) authorization(domain eip712.Domain, kind eip712.Type, to string, nonce eip712.Word) object {
	return object{
		"signature": o.sign(domain.Digest(kind.Hash(o.payer(), address(to), o.amount(), zero, eip712.Uint64(o.expiry), nonce))),
		"authorization": object{
			"from": o.address.Hex(), "to": to, "value": o.Amount, "validAfter": "0", "validBefore": o.deadline(), "nonce": hexutil.Encode(nonce[:]),
		},
	}
}

func (o order) transfer() object {
	return o.authorization(o.tokenDomain, eip712.Transfer, o.PayTo, o.nonce)
}

func (o order) gatewayTransfer() object {
	return o.authorization(eip712.GatewayDomain(o.Network.ChainID(), contract.GatewayTestnets), eip712.Transfer, o.PayTo, o.nonce)
}

func (o order) permit(kind eip712.Type, spender common.Address, witness object, witnessHash eip712.Word) object {
	message := kind.Hash(eip712.Permissions.Hash(address(o.Asset), o.amount()), eip712.Address(spender), o.nonce, eip712.Uint64(o.expiry), witnessHash)
	return object{
		"signature": o.sign(eip712.Permit2Domain(o.Network.ChainID()).Digest(message)),
		"permit2Authorization": object{
			"from": o.address.Hex(), "permitted": object{"token": o.Asset, "amount": o.Amount}, "spender": spender.Hex(),
			"nonce": new(uint256.Int).SetBytes(o.nonce[:]).Dec(), "deadline": o.deadline(), "witness": witness,
		},
	}
}

func (o order) exactPermit() object {
	return o.permit(eip712.ExactPermit, contract.ExactProxy, object{"to": o.PayTo, "validAfter": "0"}, eip712.ExactWitness.Hash(address(o.PayTo), zero))
}

func (o order) uptoPermit() object {
	return o.permit(eip712.UptoPermit, contract.UptoProxy, object{"to": o.PayTo, "facilitator": settler, "validAfter": "0"},
		eip712.UptoWitness.Hash(address(o.PayTo), address(settler), zero))
}

func (o order) sponsoredPermit() object {
	approval := eip712.TokenPermit.Hash(o.payer(), eip712.Address(contract.Permit2), o.amount(), zero, eip712.Uint64(o.expiry))
	o.payment["extensions"] = object{x402.AllowanceByPermit: object{"info": object{
		"from": o.address.Hex(), "asset": o.Asset, "spender": contract.Permit2.Hex(), "amount": o.Amount,
		"nonce": "0", "deadline": o.deadline(), "signature": o.sign(o.tokenDomain.Digest(approval)), "version": "1",
	}}}
	return o.exactPermit()
}

func (o order) hold() object {
	escrow, last := contract.Escrows[0], eip712.Uint64(lastDeadline)
	info := eip712.PaymentInfo.Hash(address(settler), zero, address(o.PayTo), address(o.Asset),
		o.amount(), eip712.Uint64(o.expiry), last, last, zero, zero, address(settler), o.nonce)
	payload := o.authorization(o.tokenDomain, eip712.Receive, escrow.EIP3009Collector.Hex(),
		eip712.HashWords(eip712.Uint64(o.Network.ChainID()), eip712.Address(escrow.Address), info))
	payload["salt"] = hexutil.Encode(o.nonce[:])
	return payload
}

func (o order) channelID() eip712.Word {
	return eip712.BatchDomain(o.Network.ChainID()).Digest(
		eip712.ChannelConfig.Hash(o.payer(), o.payer(), address(o.PayTo), address(settler), address(o.Asset), eip712.Uint64(withdrawDelay), o.nonce))
}

func (o order) voucher() object {
	id := o.channelID()
	return object{
		"type": "voucher",
		"channelConfig": object{
			"payer": o.address.Hex(), "payerAuthorizer": o.address.Hex(), "receiver": o.PayTo, "receiverAuthorizer": settler,
			"token": o.Asset, "withdrawDelay": withdrawDelay, "salt": hexutil.Encode(o.nonce[:]),
		},
		"voucher": object{
			"channelId": hexutil.Encode(id[:]), "maxClaimableAmount": o.Amount,
			"signature": o.sign(eip712.BatchDomain(o.Network.ChainID()).Digest(eip712.Voucher.Hash(id, o.amount()))),
		},
	}
}

func (o order) deposit() object {
	signed := o.authorization(o.tokenDomain, eip712.Receive, contract.Batch.EIP3009Collector.Hex(), eip712.HashWords(o.channelID(), o.nonce))
	payload := o.voucher()
	payload["type"], payload["deposit"] = "deposit", object{"amount": o.Amount, "authorization": object{"erc3009Authorization": object{
		"validAfter": "0", "validBefore": o.deadline(), "salt": hexutil.Encode(o.nonce[:]), "signature": signed["signature"],
	}}}
	return payload
}
