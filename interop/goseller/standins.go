package goseller

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/gagliardetto/solana-go"
	x402 "github.com/x402-foundation/x402/go/v2"
)

// Transaction is what the facilitator reports for every settlement.
const Transaction = "0x5e771ed"

// Facilitator agrees to every payment, and keeps its signature.
type Facilitator struct {
	mu         sync.Mutex
	signatures map[string]bool
}

// Signatures lists the distinct signatures, or signed Solana transactions, that the seller was given.
func (f *Facilitator) Signatures() (all []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for signature := range f.signatures {
		all = append(all, signature)
	}
	return all
}

func (f *Facilitator) keep(payment []byte) error {
	var envelope struct {
		Payload struct{ Signature, Transaction, OpenTransaction string }
	}
	err := json.Unmarshal(payment, &envelope)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.signatures == nil {
		f.signatures = map[string]bool{}
	}
	f.signatures[envelope.Payload.Signature+envelope.Payload.Transaction+envelope.Payload.OpenTransaction] = true
	return err
}

// Verify implements x402.FacilitatorClient.
func (f *Facilitator) Verify(_ context.Context, payment, _ []byte) (*x402.VerifyResponse, error) {
	return &x402.VerifyResponse{IsValid: true}, f.keep(payment)
}

// Settle implements x402.FacilitatorClient.
func (f *Facilitator) Settle(_ context.Context, payment, requirements []byte) (*x402.SettleResponse, error) {
	settled := &x402.SettleResponse{Success: true, Transaction: Transaction}
	if err := json.Unmarshal(requirements, settled); err != nil { // for the network and the amount
		return nil, err
	}
	return settled, f.keep(payment)
}

var feePayer, channelSigner = solana.NewWallet().PublicKey().String(), solana.NewWallet().PublicKey().String()

// GetSupported implements x402.FacilitatorClient.
func (*Facilitator) GetSupported(context.Context) (x402.SupportedResponse, error) {
	return x402.SupportedResponse{Kinds: []x402.SupportedKind{
		{X402Version: 2, Scheme: "exact", Network: baseSepolia},
		{X402Version: 2, Scheme: "upto", Network: baseSepolia, Extra: map[string]any{"facilitatorAddress": "0x00000000000000000000000000000000000fac11"}},
		{X402Version: 2, Scheme: "exact", Network: solanaDevnet, Extra: map[string]any{"feePayer": feePayer}},
		{X402Version: 2, Scheme: "upto", Network: solanaDevnet, Extra: map[string]any{"feePayer": feePayer, "receiverAuthorizer": channelSigner}},
	}}, nil
}

// SolanaNode answers what a buyer asks before it signs. Every account is a mint with six decimals.
func SolanaNode(w http.ResponseWriter, r *http.Request) {
	const mintBytes, decimalsAt, initializedAt, slot = 82, 44, 45, 1000
	var call struct {
		ID     json.RawMessage
		Method string
	}
	mint := [mintBytes]byte{decimalsAt: 6, initializedAt: 1}
	inSlot := func(value map[string]any) any {
		return map[string]any{"context": map[string]any{"slot": slot}, "value": value}
	}
	results := map[string]any{
		"getSlot":            slot,
		"getLatestBlockhash": inSlot(map[string]any{"blockhash": solana.NewWallet().PublicKey(), "lastValidBlockHeight": slot}),
		"getAccountInfo": inSlot(map[string]any{
			"data": []string{base64.StdEncoding.EncodeToString(mint[:]), "base64"}, "owner": solana.TokenProgramID,
			"executable": false, "lamports": 1, "space": mintBytes,
		}),
	}
	if json.NewDecoder(r.Body).Decode(&call) != nil || results[call.Method] == nil {
		http.Error(w, "this node does not know "+call.Method, http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"jsonrpc": "2.0", "id": call.ID, "result": results[call.Method]}) // as in deliver
}
