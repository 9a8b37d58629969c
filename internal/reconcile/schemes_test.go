package reconcile

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

type knownChallenge struct{ *x402.Challenge }

func (c knownChallenge) Remembered() *x402.Challenge   { return c.Challenge }
func (c knownChallenge) Ask() (*x402.Challenge, error) { return c.Challenge, nil }

type purchase struct {
	payment
	terms x402.Terms
	// wire is a Solana payment's transaction.
	wire string
}

// replay has the real firewall allow a purchase that was recorded with the official SDKs.
func (r *rig) replay(t *testing.T, name string) (bought purchase) {
	text, err := os.ReadFile("../../x402/testdata/" + name + ".json")
	r.must(err)
	recorded := decode[struct {
		Challenge struct {
			Headers map[string]string
			Body    string
		}
		Payment struct {
			Header, Value string
			Decoded       struct{ Payload struct{ Transaction string } }
		}
	}](text)
	header := http.Header{}
	for key, value := range recorded.Challenge.Headers {
		header.Set(key, value)
	}
	challenge, err := x402.ReadChallenge(header, []byte(recorded.Challenge.Body))
	r.must(err)
	signed, err := x402.FindPayment(http.Header{recorded.Payment.Header: {recorded.Payment.Value}})
	r.must(err)
	bought.wire = recorded.Payment.Decoded.Payload.Transaction
	bought.terms, err = r.Firewall.Policy.Reader.Verify(t.Context(), signed, challenge)
	r.must(err)
	r.Firewall.Matcher, err = match.Open(t.Context(), match.Config{Model: match.ModelOff})
	r.must(err)
	request := &firewall.Request{Agent: r.Firewall.Policy.Agents["a"], Method: "GET", Scheme: "https", Host: "seller.test:443", Target: "/", Path: "/"}
	made, _, err := r.Firewall.Pay(t.Context(), request, signed, knownChallenge{challenge})
	if r.must(err); !made.Allows() {
		t.Fatal(made.Reason)
	}
	r.must(r.Firewall.Store.View(t.Context(), func(from store.Snapshot) (err error) {
		bought.payment, _, err = findPayment(from, bought.terms.Identity)
		return err
	}))
	return bought
}

func TestEverySchemeIsReconciledAndNoneIsABypass(t *testing.T) {
	for name, want := range map[string]struct{ cashed, expired string }{
		"v1-exact-evm":             {"confirmed 0.01", "released 0.00"},
		"v2-exact-eip3009":         {"confirmed 0.01", "released 0.00"},
		"v2-exact-permit2":         {"confirmed 0.01", "released 0.00"},
		"v2-upto":                  {"closed 0.10", "released 0.00"},
		"v2-auth-capture-eip3009":  {"confirmed 0.01", "released 0.00"},
		"v2-auth-capture-permit2":  {"confirmed 0.01", "released 0.00"},
		"v2-batch-deposit":         {"confirmed 0.10", "closed 0.10"},
		"v2-batch-deposit-permit2": {"confirmed 0.10", "closed 0.10"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			p := r.replay(t, name)
			p.Nonce = p.terms.Nonce
			recipient := p.Payee
			if !p.paysStraight() {
				recipient = common.HexToAddress(p.terms.Via)
			}
			tx := cashed(p.payment, recipient, int(p.terms.Amount.Uint64()))
			r.node.mine(1, tx)
			copied := r.node.mine(1, sent{logs: tx.logs[len(tx.logs)-1:]})
			r.node.mine(1e6)
			r.step()
			r.wantState(p.payment, want.cashed)
			r.wantBypasses(copied)

			r = newRig(t)
			p = r.replay(t, name)
			r.node.mine(1e6)
			r.step()
			r.wantState(p.payment, want.expired)
			r.replay(t, name) // sent again, it is not tracked again
			r.step()
			r.wantState(p.payment, want.expired)
			r.wantTidy()
		})
	}
}

func TestWhatTheChainCannotShowStaysCounted(t *testing.T) {
	for _, name := range []string{"v2-exact-circle-gateway", "v2-batch-voucher", "v2-upto-solana", "v2-exact-solana"} {
		r := newRig(t)
		p := r.replay(t, name)
		r.node.mine(1e7)
		r.step()
		r.wantState(p.payment, "")
	}
}

func TestSolanaIsConfirmedOnlyByItsOwnMessage(t *testing.T) {
	const devnet, mainnet = "EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG", "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d"
	for name, c := range map[string]struct {
		genesis       string
		failure       any
		other, absent bool
		want          string
	}{
		"landed":        {genesis: devnet, want: "confirmed 0.01"},
		"failed":        {genesis: devnet, failure: "InsufficientFundsForFee"},
		"other message": {genesis: devnet, other: true},
		"never seen":    {genesis: devnet, absent: true},
		"other cluster": {genesis: mainnet},
	} {
		t.Run(name, func(t *testing.T) {
			r := newIdleRig(t)
			p := r.replay(t, "v2-exact-solana")
			r.connect(p.terms.Asset.Network)
			r.sellerNames(p.payment, strings.Repeat("5", 88))
			wire, err := base64.StdEncoding.DecodeString(p.wire)
			if r.must(err); c.other {
				wire[len(wire)-2]++
			}
			r.node.override = func(method string, params []json.RawMessage) (any, error) {
				if method == "getGenesisHash" {
					return c.genesis, nil
				} else if c.absent || !strings.Contains(string(params[1]), "finalized") {
					return nil, nil
				}
				return object{"slot": 7, "transaction": []any{wire, "base64"}, "meta": object{"err": c.failure}}, nil
			}
			for _, wait := range []time.Duration{3 * time.Minute, 48 * time.Hour} {
				r.now = r.now.Add(wait)
				if _, err := r.Step(t.Context()); (err == nil) != (c.genesis == devnet) {
					t.Fatalf("the step gave %v", err)
				}
				r.wantState(p.payment, c.want)
			}
			if c.genesis == devnet {
				r.wantTidy()
			}
		})
	}
}
