package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/interop/goseller"
	"github.com/safe4-proxy/safe4/interop/harness"
)

// readings gives, for each of goseller's ways to pay, the scheme and method that safe4 must see.
var readings = map[string]string{
	"/permit2/": "exact permit2", "/upto/": "upto permit2", "/solana/": "exact spl-transfer", "/solana-upto/": "upto channel",
	"/mcp#": "exact eip3009", "/mcp-json#": "exact eip3009", "/mcp-session#": "exact eip3009",
}

func TestOfficialClientsPayByEveryScheme(t *testing.T) {
	for _, c := range []struct {
		buyer harness.Buyer
		ways  []string
	}{
		{harness.Go, []string{"/permit2/", "/upto/", "/solana/", "/solana-upto/", "/mcp#", "/mcp-json#", "/mcp-session#"}},
		{harness.TypeScriptSchemes, []string{"/permit2/", "/upto/", "/solana/", "/solana-upto/"}},
	} {
		for door, route := range waysIn {
			t.Run(c.buyer.Name+"/"+door, func(t *testing.T) {
				peers, facilitator := harness.UsePeers(t), &goseller.Facilitator{}
				seller, err := goseller.New(t.Context(), facilitator, peers.Payee)
				must(t, err)
				node := httptest.NewServer(http.HandlerFunc(goseller.SolanaNode))
				defer node.Close()
				safe4 := harness.StartSafe4(t, peers, harness.Config{Seller: peers.Serve(t, seller)})
				through := route(safe4, t)
				through.Exports += "\nexport SOLANA_RPC=" + node.URL

				var paths, want []string
				for _, way := range c.ways {
					paths = append(paths, way+"market-data", way+"gift-card")
					want = append(want, "ALLOW payment "+readings[way]+" 10000", "settled true "+goseller.Transaction, "DENY challenge "+readings[way]+" 10000")
				}
				answers := c.buyer.Buy(t, peers.NewWallet(t), through, paths...)
				for i, way := range c.ways {
					wantDelivered(t, answers[2*i], marketDataDescription)
					if strings.HasSuffix(way, "#") {
						wantToolRefused(t, answers[2*i+1], purposeMismatch)
					} else {
						wantRefused(t, answers[2*i+1], purposeMismatch)
					}
				}
				wantEntries(t, safe4, want, facilitator.Signatures())
			})
		}
	}
}

func wantToolRefused(t *testing.T, answer harness.Answer, reason string) {
	t.Helper()
	var got verdict
	sentence, details, _ := strings.Cut(answer.Body, "\n")
	if json.Unmarshal([]byte(details), &got) != nil || got != (verdict{"DENY", reason}) || answer.Status != 0 || !strings.Contains(sentence, reason) {
		t.Errorf("want a tool error with a sentence and a decision, got %+v", answer)
	}
}

// wantEntries checks the decisions and outcomes, three for each payment, and that no signature was recorded.
func wantEntries(t *testing.T, safe4 *harness.Safe4, want, signatures []string) {
	t.Helper()
	log, export := safe4.Stop(), safe4.Audit(t, "export")
	var got []string
	for line := range strings.Lines(export) {
		var entry struct {
			Kind, Decision, Stage, State, Transaction string
			Delivered                                 bool
			Facts                                     struct {
				Payment struct {
					Scheme, Method string
					Atomic         string `json:"atomic"`
				}
			}
		}
		must(t, json.Unmarshal([]byte(line), &entry))
		if paid := entry.Facts.Payment; entry.Kind == "decision" {
			got = append(got, strings.Join([]string{entry.Decision, entry.Stage, paid.Scheme, paid.Method, paid.Atomic}, " "))
		} else if entry.Kind == "outcome" {
			got = append(got, fmt.Sprint(entry.State, " ", entry.Delivered, " ", entry.Transaction))
		}
	}
	if !slices.Equal(got, want) || 3*len(signatures) != len(want) {
		t.Errorf("the seller got %d payments, and the entries are\n%q, want\n%q", len(signatures), got, want)
	}
	for _, signature := range signatures {
		if strings.Contains(export+log, signature[len(signature)-40:]) {
			t.Errorf("the export or the log holds %s", signature)
		}
	}
}
