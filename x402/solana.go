package x402

import (
	"context"
	"encoding/binary"

	"github.com/gagliardetto/solana-go"

	"github.com/safe4-proxy/safe4/x402/internal/contract"
)

// NeedsChallenge reports whether [Reader.Verify] needs its hint to name the payee.
// A v1 Solana payment shows only a token account, which then stands in Payees.
func (p *Payment) NeedsChallenge() bool {
	return p.accepted == nil && p.Network.family() == familySolana
}

func quoteSolanaExact(o *Offer, t *Terms) error {
	if o.extra.splits {
		return unsupported("An offer that splits its amount among several payees is not supported.")
	}
	t.Method = MethodSPLTransfer
	return nil
}

// isTransfer knows TransferChecked with its four accounts. More would be a multisig's or a transfer hook's.
func (in *instruction) isTransfer() bool {
	const transferChecked, dataBytes, accounts = 12, 10, 4
	return isTokenProgram(in.program) && len(in.data) == dataBytes && in.data[0] == transferChecked && len(in.accounts) == accounts
}

// splTransfer is `exact` on Solana.
type splTransfer struct{ *solanaTransaction }

func readSolanaExact(payload object) proof {
	return splTransfer{readSolanaTransaction(payload, "transaction")}
}

func (p splTransfer) verify(_ context.Context, c *claim, t *Terms) error {
	if err := p.check(t); err != nil {
		return err
	}
	in := &p.action
	if !in.isTransfer() || in.accounts[3] != p.payer {
		return mismatch("The Solana transaction is not a transfer by its signer, as the exact scheme requires.")
	}
	mint, destination := in.accounts[1], in.accounts[2]
	if err := c.checkAsset(mint.String()); err != nil {
		return err
	}
	if decimals := in.data[9]; decimals != c.token.Decimals {
		return mismatch("The transfer is signed for %d decimals, but the asset has %d.", decimals, c.token.Decimals)
	}
	t.Method, t.Via = MethodSPLTransfer, destination.String()
	t.Amount.SetUint64(binary.LittleEndian.Uint64(in.data[1:]))
	t.Payees = []string{t.Via}
	if owner, named := solanaAddress(c.offer.PayTo); named {
		if tokenAccount(owner, in.program, mint) != destination {
			return mismatch("The signed transfer goes to %s, which is not the token account of the payee, %s.", t.Via, c.offer.PayTo)
		}
		t.Payees[0] = c.offer.PayTo
	}
	return nil
}

// paysTokenAccountOf reports whether terms that could name only a token account pay this owner.
func (t *Terms) paysTokenAccountOf(payee string) bool {
	if t.Method != MethodSPLTransfer || len(t.Payees) != 1 || t.Payees[0] != t.Via {
		return false
	}
	owner, _ := solanaAddress(payee)
	mint, _ := solanaAddress(t.Asset.Address)
	return tokenAccount(owner, solana.TokenProgramID, mint).String() == t.Via ||
		tokenAccount(owner, solana.Token2022ProgramID, mint).String() == t.Via
}

// The accounts of the channel program's open instruction that decide where money goes.
const (
	openPayer = iota
	openRentPayer
	openPayee
	openMint
	openSigner
	openChannel
	_ // the payer's token account
	openChannelTokens
	openTokenProgram
	openAccounts = 14
)

// Offsets in the data of an open instruction that has one recipient.
const (
	openSalt, openDeposit, openGracePeriod, openSlot   = 1, 9, 17, 21
	openRecipients, openRecipient, openShare, openSize = 29, 33, 65, 67
)

// isOpen knows the opening of a channel whose whole payout goes to one recipient.
func (in *instruction) isOpen() bool {
	const open, wholeShare = 1, 10000
	return in.program == contract.SolanaChannels && len(in.accounts) == openAccounts && len(in.data) == openSize && in.data[0] == open &&
		binary.LittleEndian.Uint32(in.data[openRecipients:]) == 1 && binary.LittleEndian.Uint16(in.data[openShare:]) == wholeShare
}

func quoteSolanaUpto(o *Offer, t *Terms) error {
	t.Method = MethodSolanaChannel
	return o.delegate(t, "receiverAuthorizer", o.extra.receiverAuthorizer)
}

// channelOpening is `upto` on Solana: a deposit for one request, all of which the seller's key can claim.
type channelOpening struct {
	*solanaTransaction
	from, channel, signer, deposit, maxAmount string // not signed
}

func readSolanaUpto(payload object) proof {
	return &channelOpening{
		solanaTransaction: readSolanaTransaction(payload, "openTransaction"),
		from:              payload.field("from"), channel: payload.field("channelId"), signer: payload.field("authorizedSigner"),
		deposit: payload.field("deposit"), maxAmount: payload.field("maxAmount"),
	}
}

func (p *channelOpening) verify(_ context.Context, c *claim, t *Terms) error {
	if err := p.check(t); err != nil {
		return err
	}
	accounts, data := p.action.accounts, p.action.data
	if !p.action.isOpen() || accounts[openPayer] != p.payer || accounts[openRentPayer] != p.feePayer {
		return mismatch("The Solana transaction does not open its signer's channel at the seller's cost, as the upto scheme requires.")
	}
	mint, program := accounts[openMint], accounts[openTokenProgram]
	channel := programAddress(contract.SolanaChannels, []byte("channel"), p.payer[:], accounts[openPayee][:], mint[:],
		accounts[openSigner][:], data[openSalt:openDeposit], data[openSlot:openRecipients])
	if accounts[openChannel] != channel || !isTokenProgram(program) || accounts[openChannelTokens] != tokenAccount(channel, program, mint) {
		return mismatch("The signed deposit does not go to the channel's own account.")
	}
	t.Method, t.Via = MethodSolanaChannel, channel.String()
	t.Amount.SetUint64(binary.LittleEndian.Uint64(data[openDeposit:openGracePeriod]))
	t.Payees = []string{solana.PublicKeyFromBytes(data[openRecipient:openShare]).String()}
	t.Delegates = []string{accounts[openSigner].String()}
	if amount := t.Amount.Dec(); p.from != t.Payer || p.channel != t.Via || p.signer != t.Delegates[0] || p.deposit != amount || p.maxAmount != amount {
		return mismatch("The signed transaction has another payer, channel, signer or deposit than the payment says.")
	}
	return c.checkAsset(mint.String())
}
