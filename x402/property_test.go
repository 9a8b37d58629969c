package x402

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/gagliardetto/solana-go"

	"github.com/safe4-proxy/safe4/x402/internal/mutatetest"
)

func TestPaymentProperty(t *testing.T)   { paymentProperty().Check(t) }
func TestHeaderProperty(t *testing.T)    { headerProperty().Check(t) }
func TestChallengeProperty(t *testing.T) { challengeProperty().Check(t) }
func TestBodyProperty(t *testing.T)      { bodyProperty().Check(t) }
func TestMessageProperty(t *testing.T)   { messageProperty().Check(t) }
func TestBinaryProperty(t *testing.T)    { binaryProperty().Check(t) }

func FuzzPayment(f *testing.F)   { paymentProperty().Fuzz(f) }
func FuzzHeader(f *testing.F)    { headerProperty().Fuzz(f) }
func FuzzChallenge(f *testing.F) { challengeProperty().Fuzz(f) }
func FuzzBody(f *testing.F)      { bodyProperty().Fuzz(f) }
func FuzzMessage(f *testing.F)   { messageProperty().Fuzz(f) }
func FuzzBinary(f *testing.F)    { binaryProperty().Fuzz(f) }

// refused reports whether there was an error, which must then be a proper refusal.
func refused(t mutatetest.T, err error) bool {
	if err != nil {
		requireRefusal(t, err, "", "")
	}
	return err != nil
}

// Whatever passes has the terms of a payment that was really signed, also to a decoder that keeps the last of two keys.
func paymentProperty() (p mutatetest.Property) {
	signedPart := func(t Terms) []any {
		return []any{t.Identity, t.Payer, t.Amount, t.Expiry, t.Asset.Address, t.Method, t.Via}
	}
	signed := map[[32]byte]Terms{}
	for _, f := range fixtures() {
		if text := f.paymentJSON(); len(text) < 4000 {
			p.Samples = append(p.Samples, text)
		}
		if terms, err := reader.Verify(context.Background(), f.find(), f.challenge()); err == nil {
			signed[terms.Digest] = terms
		}
	}
	p.Holds = func(t mutatetest.T, input []byte) {
		payment, err := ParsePayment(input)
		if refused(t, err) {
			return
		}
		terms, err := reader.Verify(context.Background(), payment, nil)
		if refused(t, err) {
			return
		}
		want := signed[terms.Digest]
		if !reflect.DeepEqual(signedPart(terms), signedPart(want)) || (!payment.NeedsChallenge() && !slices.Equal(terms.Payees, want.Payees)) {
			t.Fatalf("read %+v\nsigned %+v", terms, want)
		}
		var lenient tree
		if json.Unmarshal(input, &lenient) == nil {
			if again, err := ParsePayment(lenient.json()); err == nil && !reflect.DeepEqual(again.proof, payment.proof) {
				t.Fatalf("encoding/json reads another payment")
			}
		}
	}
	return p
}

// No header value makes a reader fail in another way than by refusing, and a dropped rail is gone.
func headerProperty() mutatetest.Property {
	f := load(plain)
	return mutatetest.Property{
		Samples: []string{
			f.Payment.Value, f.Payment.Value + "," + f.Payment.Value, f.paymentJSON(), f.Response.Headers["payment-response"],
			`{"success":false,"errorReason":"no","amount":"1"}`, `Bearer a="b,c", L402 invoice="x", Payment id="1"`, "eip155:08453", "solana", stranger,
		},
		Holds: func(t mutatetest.T, input []byte) {
			value := string(input)
			h := http.Header{"X-Payment": {value}, "Payment-Response": {value}, "Authorization": {value}, authenticateHeader: {value}}
			if p, err := FindPayment(h); !refused(t, err) && p == nil && strings.TrimSpace(strings.ReplaceAll(value, ",", "")) != "" {
				t.Fatalf("a payment header was ignored")
			}
			if s, _ := ReadSettlement(h); len(s.Transaction)+len(s.ErrorReason)+len(s.Amount) > 430 {
				t.Fatalf("settlement %+v", s)
			}
			if rails := RequestRails(h); len(rails) > 2 {
				t.Fatalf("rails %v", rails)
			}
			for _, rail := range ChallengeRails(h) {
				if DropRailChallenges(h, rail); slices.Contains(ChallengeRails(h), rail) {
					t.Fatalf("%s is still in %q", rail, h[authenticateHeader])
				}
			}
			if n, err := ParseNetwork(value); err == nil && must(ParseNetwork(n.Name())) != n {
				t.Fatalf("network %q is not canonical", n)
			}
			if a, err := ParseAddress(value); err == nil && (must(ParseAddress(a)) != a || !strings.EqualFold(a, value)) {
				t.Fatalf("address %q is not canonical", a)
			}
		},
	}
}

// everyOther marks half of the readable offers, and lists their amounts.
func everyOther(c *Challenge) (keep []bool, kept []string) {
	for i, o := range c.Offers {
		if keep = append(keep, i%2 == 1 && o.fault == nil && o.PayTo != ""); keep[i] {
			kept = append(kept, o.Amount)
		}
	}
	return keep, kept
}

// A quote matches its own challenge, and filtering leaves exactly the chosen offers.
func challengeProperty() (p mutatetest.Property) {
	for _, f := range fixtures() {
		text, _ := decodeHeader(f.Challenge.Headers["payment-required"])
		if f.Expected.Version == 1 {
			text = []byte(f.Challenge.Body)
		}
		if len(text) < 2000 {
			p.Samples = append(p.Samples, string(text))
		}
	}
	p.Holds = func(t mutatetest.T, input []byte) {
		header := inHeader(encode(string(input)))
		c, err := ReadChallenge(header, input)
		if refused(t, err) || c == nil {
			return
		}
		for _, o := range c.Offers {
			if terms, err := reader.Quote(o, time.Unix(1e9, 0)); !refused(t, err) {
				must(c.Match(terms))
			}
		}
		keep, want := everyOther(c)
		body := must(KeepOffers(header, input, keep))
		if body == nil {
			body = input
		}
		if got := amounts(must(ReadChallenge(header, body))); !slices.Equal(got, want) {
			t.Fatalf("kept %q, want %q", got, want)
		}
	}
	return p
}

// A body is judged alike whole and in pieces; if clean it passes unchanged, and if paid its unpaid form is clean.
func bodyProperty() mutatetest.Property {
	p := mutatetest.Property{Samples: append(innocentBodies(), `[{"method":"eth_sendRawTransaction"}]`)}
	all := carriers(load("v1-exact-evm").paymentJSON())
	for _, name := range slices.Sorted(maps.Keys(all)) {
		p.Samples = append(p.Samples, all[name].body)
	}
	p.Holds = func(t mutatetest.T, input []byte) {
		b, err := ReadBody(input)
		if refused(t, err) || bytes.IndexByte(input[:min(len(input), 4)], 0) >= 0 { // a stream refuses all wide JSON
			return
		}
		out, streamErr := guarded(input, 1+len(input)%61)
		if clean := b.Payment == nil && b.Rails == nil; clean != (streamErr == nil) || (clean && !bytes.Equal(out, input)) {
			t.Fatalf("whole: %+v; streamed: %v", b, streamErr)
		}
		if b.Payment != nil && (must(ReadBody(b.Unpaid)).Payment != nil || (json.Valid(input) && len(bytes.TrimSpace(b.Unpaid)) > 0 && !json.Valid(b.Unpaid))) {
			t.Fatalf("unpaid: %s", b.Unpaid)
		}
		for _, call := range ReadCalls(input) {
			if !json.Valid(call.Denial("no", nil)) {
				t.Fatalf("denial of %+v", call)
			}
		}
	}
	return p
}

// Filtering a message leaves exactly the chosen offers, and a stream that is not edited is not changed.
func messageProperty() mutatetest.Property {
	f := load("v2-mcp-sse")
	samples := slices.Sorted(maps.Values(answers(challengeOf(entry("1"), entry("2")))))
	return mutatetest.Property{
		Samples: append(samples, f.Challenge.Body, f.Response.Body, string(f.Response.rpcMessage())),
		Holds: func(t mutatetest.T, input []byte) {
			events := EditEvents(pieceReader{bytes.NewReader(input), 1 + len(input)%61}, anySize, MayConcernPayment, func([]byte) []byte { return nil })
			if out := must(io.ReadAll(events)); !bytes.Equal(out, input) {
				t.Fatalf("the stream became %q", out)
			}
			m, err := ReadMessage(input)
			if refused(t, err) || m.Challenge == nil {
				return
			}
			keep, want := everyOther(m.Challenge)
			if got := amounts(must(ReadMessage(must(KeepMessageOffers(input, keep)))).Challenge); !slices.Equal(got, want) {
				t.Fatalf("kept %q, want %q", got, want)
			}
		},
	}
}

// The binary formats: a signed Solana message is read as solana-go reads it, and a wrapper or an approval never yields more than it holds.
func binaryProperty() mutatetest.Property {
	const signatures = 1 + 2*solana.SignatureLength
	exact, upto, sponsored := load("v2-exact-solana"), load("v2-upto-solana"), load("v2-exact-permit2-erc20-approval")
	fromHex := func(f *fixture, path string) string { return string(hexutil.MustDecode(f.tree().get(path).(string))) }
	approval := fromHex(sponsored, "extensions."+AllowanceByTransaction+".info.signedTransaction")
	c := &claim{token: must(reader.token("eip155:84532", strings.ToLower(sponsored.Expected.Asset)))}
	return mutatetest.Property{
		Samples: []string{
			string(exact.wire()[signatures:]), string(upto.wire()[signatures:]), approval,
			fromHex(load("v2-exact-smart-wallet-erc6492"), "payload.signature"),
		},
		Holds: func(t mutatetest.T, input []byte) {
			wire := slices.Concat([]byte{2}, make([]byte, solana.SignatureLength), ed25519.Sign(solanaPayerKey, input), input)
			for _, f := range []*fixture{exact, upto} {
				payment, err := ParsePayment(f.withWire(wire))
				if refused(t, err) {
					continue
				}
				terms, err := reader.Verify(context.Background(), payment, nil)
				if !refused(t, err) && (terms.Amount.Dec() != f.Expected.MaxAmount || terms.Payees[0] != f.Expected.Payee) {
					t.Fatalf("%+v", terms)
				}
			}
			if s, ok := unwrapSignature(input); ok && (!bytes.Contains(input, s.inner) || !bytes.Contains(input, s.deployment)) {
				t.Fatalf("unwrapped %+v", s)
			}
			_, err := approveTransaction(input).verify(context.Background(), c, [20]byte(hexutil.MustDecode(sponsored.Expected.Payer)))
			if !refused(t, err) && string(input) != approval {
				t.Fatalf("another transaction passed as the payer's")
			}
		},
	}
}
