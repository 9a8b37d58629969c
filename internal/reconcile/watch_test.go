package reconcile

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/store/storetest"
	"github.com/safe4-proxy/safe4/x402"
)

func TestBypassIsAuditedAndNotifiedOnce(t *testing.T) {
	for _, freeze := range []bool{false, true} {
		r := newRig(t)
		r.Watch.Freeze = freeze
		p := r.exact(25)
		r.node.mine(2, settled(p))
		copied := r.node.mine(2, plain(shop, 25))
		r.step()
		r.Reconciler = r.another()
		r.node.mine(2)
		r.step()

		r.wantBypasses(copied)
		if e := r.entries("bypass")[0]; e.Agent != "a" || e.Amount != "0.25" || common.HexToAddress(e.To) != shop {
			t.Errorf("the entry is %+v", e)
		}
		if notices := r.entries("notice"); len(notices) != 1 || !strings.Contains(notices[0].Text, copied) || strings.Contains(notices[0].Text, "is frozen") != freeze {
			t.Errorf("the notices are %+v", notices)
		}
		if freezes := r.entries("freeze"); (len(freezes) == 1 && freezes[0].Agent == "a") != freeze {
			t.Errorf("with freeze %t the freezes are %+v", freeze, freezes)
		}
	}
}

func TestWhatIsNoBypass(t *testing.T) {
	r := newRig(t)
	treasury := common.HexToAddress("0x7ea5")
	r.Watch.Ignored = []common.Address{treasury}
	r.node.mine(1, plain(thief, 5)) // before the agent first paid from the wallet
	r.now = r.now.Add(2 * time.Second)
	r.exact(1)
	fakeToken := moved(wallet, thief, cent)
	fakeToken.Address = thief
	r.node.mine(1, plain(thief, 0), plain(wallet, 5), plain(treasury, 5), sent{logs: []types.Log{fakeToken, moved(shop, wallet, cent), moved(shop, thief, cent)}})
	genuine := r.node.mine(1, plain(thief, 5))
	r.step()
	r.wantBypasses(genuine)
}

func TestConfiguredWalletIsWatchedForEachOfItsAgents(t *testing.T) {
	r := newRig(t)
	r.Watch = Watch{Freeze: true, Wallets: map[common.Address][]string{wallet: {"b"}}}
	for i := range 2 * walletsPerQuery {
		r.Watch.Wallets[common.BytesToAddress(number(i+1).Bytes())] = []string{"b"}
	}
	first := r.node.mine(1, plain(thief, 5))
	r.step()
	r.exact(1)
	second := r.node.mine(1, plain(thief, 5))
	r.step()
	r.wantBypasses(first, second)
	if e := r.entries("bypass"); e[0].Agent != "b" || !slices.Equal(e[1].Agents, []string{"a", "b"}) || len(r.entries("freeze")) != 2 {
		t.Errorf("the entries are %+v", e)
	}
}

func TestOpenPermitHidesNoLookalikeTransfer(t *testing.T) {
	r := newRig(t)
	p := r.allow(x402.SchemeExact, x402.MethodPermit2, 25)
	lookalike := plain(shop, 25)
	lookalike.input = p.Nonce[:]
	before, own, after := r.node.mine(1, lookalike), r.node.mine(1, settled(p)), r.node.mine(1, lookalike)
	r.step()
	r.wantBypasses(before, after)
	if e := r.wantState(p, "confirmed 0.25"); e.Transaction != own {
		t.Errorf("the entry is %+v", e)
	}
}

func TestWatchResumesAndPagesWithinTheNodesLimit(t *testing.T) {
	r := newRig(t)
	r.node.maxRange, r.node.noBatches = 10, true
	r.exact(1)
	var hashes []string
	for range 2 {
		for range 150 {
			r.node.mine(0)
		}
		hashes = append(hashes, r.node.mine(0, plain(thief, 1)))
		r.Reconciler = r.another()
		r.step()
	}
	r.wantBypasses(hashes...)
	next := uint64(1)
	for _, asked := range r.node.ranges {
		if asked[0] != next {
			t.Fatalf("blocks were skipped or read twice: %v", r.node.ranges)
		}
		next = asked[1] + 1
	}
	if len(r.node.ranges) > 60 {
		t.Errorf("302 blocks took %d pages", len(r.node.ranges))
	}
}

func TestBlockOfManyBypassesSurvivesBrokenCommits(t *testing.T) {
	for _, fault := range []storetest.Fault{storetest.Lost, storetest.Kept} {
		r := newRig(t)
		r.exact(1)
		r.step()
		const count = 2*paymentsPerCommit + 5
		hash := r.node.mine(1, sent{logs: slices.Repeat([]types.Log{moved(wallet, thief, cent)}, count)})
		r.disk.Next(func(commit func() error) error {
			r.disk.Next(fault)
			return commit()
		})
		if _, err := r.Step(t.Context()); err == nil {
			t.Fatal("the broken commit went unnoticed")
		}
		r.step()
		r.wantBypasses(slices.Repeat([]string{hash}, count)...)
		if notices := r.entries("notice"); len(notices) != 3 {
			t.Errorf("%d notices", len(notices))
		}
	}
}

// Whatever happens to payments, and however two workers overlap, the books end
// at what the chain proves, and the bypasses are exactly the real ones.
func TestRandomHistories(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		r.node.pruned, r.node.maxRange = rapid.Bool().Draw(t, "pruned"), rapid.Uint64Range(0, 3).Draw(t, "range")
		r.exact(1)
		workers, spent, payments := []*Reconciler{r.Reconciler, r.another()}, 0, 1
		var bypasses []string
		for range rapid.IntRange(1, 12).Draw(t, "events") {
			cents := rapid.IntRange(1, 3).Draw(t, "cents")
			payments++
			switch rapid.IntRange(0, 7).Draw(t, "event") {
			case 0:
				r.upto(cents)
			case 1:
				r.node.mine(1, cancelled(r.exact(cents)))
			case 2:
				r.node.mine(1, settled(r.exact(cents)))
				spent += cents
			case 3:
				r.node.mine(1, byProxy(r.upto(cents+1), cents))
				spent += cents
			case 4:
				r.node.mine(1, cashed(r.upto(cents), shop, cent))
				spent += cents
			case 5:
				r.node.mine(1, settled(r.allow(x402.SchemeExact, x402.MethodPermit2, cents)))
				spent += cents
			case 6:
				bypasses, payments = append(bypasses, r.node.mine(1, plain(thief, cents))), payments-1
			default:
				payments--
				r.node.mine(int64(cents) * life / 2)
				var both sync.WaitGroup
				var errs [2]error
				for i, worker := range workers {
					both.Go(func() { _, errs[i] = worker.Step(context.Background()) })
				}
				both.Wait()
				r.must(errs[0])
				r.must(errs[1])
			}
		}
		r.node.mine(1e6)
		r.step()
		r.wantSpent(spent)
		r.wantBypasses(bypasses...)
		r.wantTidy()
		if got := len(r.entries("reconciliation")); got != payments {
			t.Fatalf("%d entries for %d payments", got, payments)
		}
	})
}

func TestDepositsNonceSpentOnAnotherRecipientIsABypass(t *testing.T) {
	r := newRig(t)
	hash := r.node.mine(1, cashed(r.allow(x402.SchemeBatch, x402.MethodEIP3009, 25), thief, 25*cent))
	r.step()
	r.wantBypasses(hash)
}

func TestOvertakenWorkerReportsNothingAgain(t *testing.T) {
	r := newRig(t)
	r.exact(1)
	hash := r.node.mine(1, plain(thief, 5))
	// The first worker's call for logs waits until a second has done the whole step.
	second := r.another()
	var err error
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if bytes.Contains(body, []byte("eth_getLogs")) {
			if _, err := second.Step(request.Context()); err != nil {
				t.Error(err)
			}
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		r.node.ServeHTTP(w, request)
	}))
	defer slow.Close()
	r.RPC, err = NewRPC(network, slow.URL)
	r.must(err)
	r.step()
	r.wantBypasses(hash)
}

func TestWithdrawnPermitHidesNoLaterTransfer(t *testing.T) {
	r := newRig(t)
	r.node.mine(1, sent{spends: []payment{r.upto(25)}})
	hash := r.node.mine(1, plain(shop, 25))
	r.step()
	r.wantBypasses(hash)
}
