package x402test

import (
	"crypto/ed25519"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/ethereum/go-ethereum/crypto"
	"github.com/gagliardetto/solana-go"

	"github.com/safe4-proxy/safe4/x402/internal/contract"
)

var little = binary.LittleEndian

// solanaParties gives the wallet a Solana key with the same secret.
func (o order) solanaParties() (key solana.PrivateKey, payee, mint solana.PublicKey) {
	key = solana.PrivateKey(ed25519.NewKeyFromSeed(crypto.FromECDSA(o.key)))
	return key, solana.MustPublicKeyFromBase58(o.PayTo), solana.MustPublicKeyFromBase58(o.Asset)
}

func (o order) solanaAmount() []byte {
	return little.AppendUint64(nil, must(strconv.ParseUint(o.Amount, 10, 64)))
}

func found(address solana.PublicKey, _ uint8, err error) solana.PublicKey { return must(address, err) }

func tokenAccount(owner, mint solana.PublicKey) *solana.AccountMeta {
	return solana.Meta(found(solana.FindAssociatedTokenAddress(owner, mint))).WRITE()
}

// transaction takes the nonce for its recent blockhash, and leaves the fee payer's signature out.
func (o order) transaction(key solana.PrivateKey, action solana.Instruction) string {
	tx := must(solana.NewTransaction([]solana.Instruction{action}, o.nonce, solana.TransactionPayer(solanaSettler)))
	tx.Signatures = []solana.Signature{{}, must(key.Sign(must(tx.Message.MarshalBinary())))}
	return must(tx.ToBase64())
}

func (o order) splTransfer() object {
	const transferChecked, decimals = 12, 6
	key, payee, mint := o.solanaParties()
	accounts := solana.AccountMetaSlice{tokenAccount(key.PublicKey(), mint), solana.Meta(mint), tokenAccount(payee, mint), solana.Meta(key.PublicKey()).SIGNER()}
	data := slices.Concat([]byte{transferChecked}, o.solanaAmount(), []byte{decimals})
	return object{"transaction": o.transaction(key, solana.NewInstruction(solana.TokenProgramID, accounts, data))}
}

func (o order) channelOpening() object {
	const open, wholeShare = 1, 10000
	key, payee, mint := o.solanaParties()
	payer, salt, slot := key.PublicKey(), o.nonce[:8], o.nonce[8:16]
	channel := found(solana.FindProgramAddress([][]byte{[]byte("channel"), payer[:], solanaSettler[:], mint[:], solanaSettler[:], salt, slot}, contract.SolanaChannels))
	events := found(solana.FindProgramAddress([][]byte{[]byte("event_authority")}, contract.SolanaChannels))
	accounts := solana.AccountMetaSlice{
		solana.Meta(payer).SIGNER().WRITE(), solana.Meta(solanaSettler).SIGNER().WRITE(), solana.Meta(solanaSettler), solana.Meta(mint), solana.Meta(solanaSettler),
		solana.Meta(channel).WRITE(), tokenAccount(payer, mint), tokenAccount(channel, mint), solana.Meta(solana.TokenProgramID), solana.Meta(solana.SystemProgramID),
		solana.Meta(solana.SysVarRentPubkey), solana.Meta(solana.SPLAssociatedTokenAccountProgramID), solana.Meta(events), solana.Meta(contract.SolanaChannels),
	}
	data := slices.Concat([]byte{open}, salt, o.solanaAmount(), little.AppendUint32(nil, withdrawDelay), slot,
		little.AppendUint32(nil, 1), payee[:], little.AppendUint16(nil, wholeShare))
	return object{
		"openTransaction": o.transaction(key, solana.NewInstruction(contract.SolanaChannels, accounts, data)),
		"from":            payer, "channelId": channel, "authorizedSigner": solanaSettler, "deposit": o.Amount, "maxAmount": o.Amount, "expiresAt": o.expiry,
	}
}
