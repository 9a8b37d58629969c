package x402

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"

	"github.com/gagliardetto/solana-go"
)

// maxSolanaBytes is the most that the network takes in a legacy or version 0 transaction.
const maxSolanaBytes = 1232

var guardProgram = solana.MustPublicKeyFromBase58("L2TExMFKdjpN9kozasaurPirfHy9P8sbXoAN1qA3S95") // Lighthouse

// instruction has its accounts resolved.
type instruction struct {
	program  solana.PublicKey
	accounts []solana.PublicKey
	data     []byte
}

// solanaTransaction is signed by the payer alone, has its fees paid by someone
// who has yet to sign, and has one instruction that can move anything.
type solanaTransaction struct {
	feePayer, payer solana.PublicKey
	signature       solana.Signature
	message         []byte
	action          instruction
}

func readSolanaTransaction(payload object, key string) *solanaTransaction {
	tx, err := decodeSolanaTransaction(string(payload.string(key)))
	payload.fail(err)
	return tx
}

func decodeSolanaTransaction(encoded string) (*solanaTransaction, error) {
	const version1 = 0x81
	wire, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case err != nil || len(wire) == 0:
		return nil, malformed("The Solana transaction is not valid base64.")
	case wire[0] == version1:
		return nil, unsupported("Version 1 Solana transactions are not supported.")
	case len(wire) > maxSolanaBytes:
		return nil, malformed("The Solana transaction is larger than the limit of %d bytes.", maxSolanaBytes)
	}
	tx, err := solana.TransactionFromBytes(wire)
	if err != nil {
		return nil, malformed("The Solana transaction cannot be decoded.")
	}
	// Facilitators encode the message again before they check it, so only one encoding may pass.
	message, err := tx.Message.MarshalBinary()
	keys := tx.Message.AccountKeys
	switch {
	case err != nil || tx.Message.GetVersion() > solana.MessageVersionV0 ||
		!bytes.Equal(message, wire[1+len(tx.Signatures)*solana.SignatureLength:]):
		return nil, malformed("The Solana transaction is not in its canonical encoding.")
	case len(tx.Message.AddressTableLookups) > 0:
		return nil, unsupported("The Solana transaction uses address lookup tables, which hide its accounts.")
	case len(tx.Signatures) != 2 || tx.Message.Header.NumRequiredSignatures != 2 || len(keys) < 2 ||
		keys[0] == keys[1] || !tx.Signatures[0].IsZero():
		return nil, unsupported("The Solana transaction must be signed by the payer alone, and leave its fees to the seller: no budget counts SOL.")
	}
	action, err := onlyAction(&tx.Message)
	return &solanaTransaction{feePayer: keys[0], payer: keys[1], signature: tx.Signatures[1], message: message, action: action}, err
}

// onlyAction returns the one instruction that is not harmless. The signature authorises them all.
func onlyAction(message *solana.Message) (instruction, error) {
	var actions []instruction
	for _, compiled := range message.Instructions {
		in, ok := resolve(compiled, message.AccountKeys)
		switch {
		case !ok:
			return in, malformed("An instruction of the Solana transaction names an account that it does not list.")
		case in.advancesNonce():
			return in, unsupported("The Solana transaction uses a durable nonce, so it would never expire.")
		case in.harmless():
		case !in.isTransfer() && !in.isOpen():
			return in, unsupported("The Solana transaction has an instruction for program %s whose effect cannot be bounded.", in.program)
		default:
			actions = append(actions, in)
		}
	}
	if len(actions) != 1 {
		return instruction{}, unsupported("The Solana transaction has %d instructions that move tokens, and must have one.", len(actions))
	}
	return actions[0], nil
}

func resolve(compiled solana.CompiledInstruction, keys []solana.PublicKey) (in instruction, ok bool) {
	if int(compiled.ProgramIDIndex) >= len(keys) {
		return in, false
	}
	in.program, in.data = keys[compiled.ProgramIDIndex], compiled.Data
	for _, index := range compiled.Accounts {
		if int(index) >= len(keys) {
			return in, false
		}
		in.accounts = append(in.accounts, keys[index])
	}
	return in, true
}

func (in *instruction) advancesNonce() bool {
	return in.program == solana.SystemProgramID && bytes.HasPrefix(in.data, []byte{4, 0, 0, 0})
}

func (in *instruction) harmless() bool {
	switch in.program {
	case solana.ComputeBudget, solana.MemoProgramID: // the fee payer bears the price of computing
		return true
	case guardProgram:
		// Its first two instructions move rent, and the one with three accounts calls another program. The rest only assert.
		const firstAssertion, mostAccounts = 2, 2
		return len(in.data) > 0 && in.data[0] >= firstAssertion && len(in.accounts) <= mostAccounts
	}
	return false
}

// check proves the payer's signature, and fills in what every Solana payment has.
func (tx *solanaTransaction) check(t *Terms) error {
	t.Payer, t.Digest = tx.payer.String(), sha256.Sum256(tx.message)
	// No cluster is signed, so none is in the identity.
	t.Nonce, t.Identity = t.Digest, familySolana+"/"+hex.EncodeToString(t.Digest[:])
	if !ed25519.Verify(tx.payer[:], tx.message, tx.signature[:]) {
		return notSignedBy(t.Payer)
	}
	return nil
}

func isTokenProgram(program solana.PublicKey) bool {
	return program == solana.TokenProgramID || program == solana.Token2022ProgramID
}

// programAddress is zero in the vanishingly rare case that the seeds give none.
func programAddress(program solana.PublicKey, seeds ...[]byte) solana.PublicKey {
	address, _, _ := solana.FindProgramAddress(seeds, program)
	return address
}

// tokenAccount is where an owner receives a mint's tokens.
func tokenAccount(owner, tokenProgram, mint solana.PublicKey) solana.PublicKey {
	return programAddress(solana.SPLAssociatedTokenAccountProgramID, owner[:], tokenProgram[:], mint[:])
}
