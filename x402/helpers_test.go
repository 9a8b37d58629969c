package x402

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/common/math"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/signer/core/apitypes"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402/internal/mutatetest"
)

const (
	stranger = "0x00000000000000000000000000000000000000aa"
	plain    = "v2-exact-eip3009"
)

var (
	// payerKey is the first account of Anvil's and Hardhat's public test mnemonic, which signed the fixtures.
	payerKey = must(crypto.HexToECDSA("ac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80"))
	reader   = must(NewReader(nil))
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

type exchange struct {
	Headers map[string]string
	Body    string
}

func (e exchange) header() http.Header {
	h := http.Header{}
	for name, value := range e.Headers {
		h.Set(name, value)
	}
	return h
}

type fixture struct {
	Name, Transport              string
	MadeAt                       int64
	Request, Challenge, Response exchange
	Payment                      struct {
		Header, Value, Message string
		Decoded                json.RawMessage
	}
	Signed      json.RawMessage
	Facilitator []struct{ Request json.RawMessage }
	Expected    struct {
		Version                                                        int
		Scheme, Method, Network, Asset, Payer, Payee, MaxAmount, Nonce string
		SignatureKind, Spender, Facilitator, VerifyingContract         string
		Expiry                                                         int64
		ExtraAllowance                                                 *struct{ Amount string }
		Channel                                                        *struct{ Type, ID, CumulativeAmount, DepositAmount, RequestPrice string }
		Escrow                                                         *struct{ Operator, FeeRecipient string }
		Solana                                                         struct{ DestinationTokenAccount, ChannelID string }
	}
}

var fixtures = sync.OnceValue(func() (all []*fixture) {
	for _, path := range must(filepath.Glob("testdata/*.json")) {
		f := new(fixture)
		check(json.Unmarshal(must(os.ReadFile(path)), f))
		all = append(all, f)
	}
	return all
})

func load(name string) *fixture {
	for _, f := range fixtures() {
		if f.Name == name {
			return f
		}
	}
	panic("no fixture " + name)
}

func (f *fixture) smartWallet() bool { return strings.HasPrefix(f.Expected.SignatureKind, "erc") }

func (f *fixture) paymentJSON() string {
	var compact bytes.Buffer
	check(json.Compact(&compact, f.Payment.Decoded))
	return compact.String()
}

// rpcMessage is the JSON in an MCP answer, which may be one server-sent event.
func (e exchange) rpcMessage() []byte {
	return []byte(strings.TrimSpace(strings.TrimPrefix(e.Body, "event: message\ndata:")))
}

func (f *fixture) challenge() *Challenge {
	if f.Transport == "mcp" {
		return must(ReadMessage(f.Challenge.rpcMessage())).Challenge
	}
	return must(ReadChallenge(f.Challenge.header(), []byte(f.Challenge.Body)))
}

// tree is JSON that a test edits by dotted paths.
type tree map[string]any

func (f *fixture) tree() (t tree) {
	check(json.Unmarshal(f.Payment.Decoded, &t))
	return t
}

func (t tree) parent(path string) (map[string]any, string) {
	node, keys := t, strings.Split(path, ".")
	for _, key := range keys[:len(keys)-1] {
		if node[key] == nil {
			node[key] = map[string]any{}
		}
		node = node[key].(map[string]any)
	}
	return node, keys[len(keys)-1]
}

func (t tree) get(path string) any {
	node, key := t.parent(path)
	return node[key]
}

// with sets a field, or deletes it if value is nil.
func (t tree) with(path string, value any) tree {
	node, key := t.parent(path)
	if node[key] = value; value == nil {
		delete(node, key)
	}
	return t
}

func (t tree) json() []byte { return must(json.Marshal(t)) }

// resign signs one of a fixture's messages again after an edit, hashing it with go-ethereum's own EIP-712 code.
func (f *fixture) resign(primaryType string, edit func(*apitypes.TypedData)) string {
	var signed []apitypes.TypedData
	check(json.Unmarshal(f.Signed, &signed))
	for _, data := range signed {
		if data.PrimaryType != primaryType {
			continue
		}
		edit(&data)
		data.Types["EIP712Domain"] = []apitypes.Type{{Name: "name", Type: "string"}}
		if data.Domain.Version != "" {
			data.Types["EIP712Domain"] = append(data.Types["EIP712Domain"], apitypes.Type{Name: "version", Type: "string"})
		}
		data.Types["EIP712Domain"] = append(data.Types["EIP712Domain"],
			apitypes.Type{Name: "chainId", Type: "uint256"}, apitypes.Type{Name: "verifyingContract", Type: "address"})
		digest, _, err := apitypes.TypedDataAndHash(data)
		check(err)
		signature := must(crypto.Sign(digest, payerKey))
		signature[64] += 27
		return hexutil.Encode(signature)
	}
	panic(f.Name + " signs no " + primaryType)
}

func onAsset(a Asset) func(*apitypes.TypedData) {
	return func(d *apitypes.TypedData) {
		d.Domain = apitypes.TypedDataDomain{
			Name: a.Name, Version: a.Version, VerifyingContract: a.Address, ChainId: math.NewHexOrDecimal256(int64(a.Network.ChainID())),
		}
	}
}

func setFields(fields tree) func(*apitypes.TypedData) {
	return func(d *apitypes.TypedData) { maps.Copy(d.Message, fields) }
}

func verifyJSON(tb testing.TB, r *Reader, text []byte, hint *Challenge) (Terms, error) {
	p, err := ParsePayment(text)
	if err != nil {
		return Terms{}, err
	}
	return r.Verify(tb.Context(), p, hint)
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func quote(text string) string { return string(must(json.Marshal(text))) }

// requireRefusal accepts any code if none is given. No refusal may be long, or hold what could be a signature.
func requireRefusal(t mutatetest.T, err error, code decision.Code, words string) {
	t.Helper()
	refusal, ok := errors.AsType[*decision.Refusal](err)
	if !ok || (code != "" && refusal.Code != code) || !strings.Contains(refusal.Text, words) {
		t.Fatalf("got %v, want a refusal %s that says %q", err, code, words)
	}
	if len(refusal.Text) > 500 || strings.Contains(refusal.Text, "%!") || longEncoded.MatchString(refusal.Text) {
		t.Fatalf("unfit refusal: %s", refusal.Text)
	}
}
