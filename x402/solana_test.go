package x402

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"slices"
	"testing"

	"github.com/gagliardetto/solana-go"

	"github.com/safe4-proxy/safe4/decision"
)

// solanaPayerKey signed the fixtures.
var solanaPayerKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))

func (f *fixture) transactionPath() string {
	if f.Expected.Scheme == SchemeUpto {
		return "payload.openTransaction"
	}
	return "payload.transaction"
}

func (f *fixture) wire() []byte {
	return must(base64.StdEncoding.DecodeString(f.tree().get(f.transactionPath()).(string)))
}

func (f *fixture) withWire(wire []byte) []byte {
	return f.tree().with(f.transactionPath(), base64.StdEncoding.EncodeToString(wire)).json()
}

// editSolana changes a fixture's transaction and signs it again.
func (f *fixture) editSolana(edit func(*solana.Transaction)) []byte {
	tx := must(solana.TransactionFromBytes(f.wire()))
	edit(tx)
	copy(tx.Signatures[len(tx.Signatures)-1][:], ed25519.Sign(solanaPayerKey, must(tx.Message.MarshalBinary())))
	return f.withWire(must(tx.MarshalBinary()))
}

func adding(program solana.PublicKey, data []byte, accounts ...uint16) func(*solana.Transaction) {
	return func(tx *solana.Transaction) {
		m := &tx.Message
		m.AccountKeys = append(m.AccountKeys, program)
		m.Instructions = append(m.Instructions, solana.CompiledInstruction{ProgramIDIndex: uint16(len(m.AccountKeys) - 1), Data: data, Accounts: accounts})
	}
}

func TestEveryByteOfASolanaTransactionCounts(t *testing.T) {
	for _, f := range []*fixture{load("v2-exact-solana"), load("v2-upto-solana")} {
		for at := range f.wire() {
			wire := f.wire()
			wire[at] ^= 1
			_, err := verifyJSON(t, reader, f.withWire(wire), nil)
			requireRefusal(t, err, "", "")
		}
		_, err := verifyJSON(t, reader, f.withWire(append(f.wire(), 0)), nil)
		requireRefusal(t, err, decision.PaymentMalformed, "")
	}
}

func TestEverySolanaInstructionIsBounded(t *testing.T) {
	const exact, upto, action = "v2-exact-solana", "v2-upto-solana", 2
	account := func(slot int, index uint16) func(*solana.Transaction) {
		return func(tx *solana.Transaction) { tx.Message.Instructions[action].Accounts[slot] = index }
	}
	data := func(at int) func(*solana.Transaction) {
		return func(tx *solana.Transaction) { tx.Message.Instructions[action].Data[at]++ }
	}
	for _, c := range []struct {
		fixture string
		edit    func(*solana.Transaction)
		code    decision.Code // none: accepted
		words   string
	}{
		{exact, adding(guardProgram, []byte{6, 0}, 1), "", ""},
		{exact, func(tx *solana.Transaction) { must(tx.Message.SetVersion(solana.MessageVersionLegacy)) }, "", ""},
		{exact, adding(guardProgram, []byte{0, 0}, 1), decision.PaymentUnsupported, "cannot be bounded"},
		{exact, adding(solana.SystemProgramID, []byte{4, 0, 0, 0}, 2, 3, 1), decision.PaymentUnsupported, "durable nonce"},
		{exact, adding(solana.SystemProgramID, []byte{2, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0}, 1, 0), decision.PaymentUnsupported, "cannot be bounded"},
		{exact, data(0), decision.PaymentUnsupported, "cannot be bounded"}, // ApproveChecked
		{exact, func(tx *solana.Transaction) {
			tx.Message.Instructions = append(tx.Message.Instructions, tx.Message.Instructions[action])
		}, decision.PaymentUnsupported, "has 2 instructions"},
		{exact, func(tx *solana.Transaction) {
			tx.Message.AddressTableLookups = []solana.MessageAddressTableLookup{{WritableIndexes: []uint8{0}}}
		}, decision.PaymentUnsupported, "lookup tables"},
		{exact, func(tx *solana.Transaction) { tx.Signatures[0][0] = 1 }, decision.PaymentUnsupported, "fees"},
		{exact, func(tx *solana.Transaction) { tx.Message.AccountKeys[0] = tx.Message.AccountKeys[1] }, decision.PaymentUnsupported, "fees"},
		{exact, account(0, 200), decision.PaymentMalformed, "does not list"},
		{exact, account(1, 0), decision.TermsMismatch, "signed asset"},
		{exact, account(2, 0), decision.TermsMismatch, "not the token account"},
		{exact, account(3, 0), decision.TermsMismatch, "by its signer"},
		{exact, data(3), decision.TermsMismatch, "signed amount"},
		{exact, data(9), decision.TermsMismatch, "decimals"},
		{upto, account(openRentPayer, 1), decision.TermsMismatch, "seller's cost"},
		{upto, account(openChannelTokens, 0), decision.TermsMismatch, "own account"},
		{upto, account(openSigner, 0), decision.TermsMismatch, "own account"},
		{upto, data(openDeposit), decision.TermsMismatch, "deposit"},
		{upto, data(openRecipient), decision.TermsMismatch, "signed payee"},
		{upto, data(openShare), decision.PaymentUnsupported, "cannot be bounded"},
	} {
		t.Run(c.words, func(t *testing.T) {
			_, err := verifyJSON(t, reader, load(c.fixture).editSolana(c.edit), nil)
			if c.code != "" {
				requireRefusal(t, err, c.code, c.words)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestV1SolanaPaymentWithoutAChallengeNamesTheTokenAccount(t *testing.T) {
	f := load("v1-exact-solana")
	terms := must(reader.Verify(t.Context(), f.find(), nil))
	if !f.find().NeedsChallenge() || !slices.Equal(terms.Payees, []string{f.Expected.Solana.DestinationTokenAccount}) {
		t.Errorf("%+v", terms)
	}
	challenge := f.challenge()
	if _, err := challenge.Match(terms); err != nil {
		t.Error(err)
	}
	challenge.Offers[0].PayTo = f.Expected.Payer
	_, err := challenge.Match(must(reader.Verify(t.Context(), f.find(), challenge)))
	requireRefusal(t, err, decision.TermsMismatch, "signed payee")
}
