package reconcile

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/x402"
)

func TestOnlyFinalizedTimePastTheExpiryReleases(t *testing.T) {
	for _, method := range []string{x402.MethodEIP3009, x402.MethodPermit2} {
		r := newRig(t)
		// The neighbour's nonce is in the same word of Permit2's bitmap.
		p, neighbour := r.allow(x402.SchemeExact, method, 25), r.allow(x402.SchemeExact, method, 10)
		r.sellerNames(p, r.node.mine(life, settled(neighbour)))
		r.node.mine(1)
		r.node.lag = 1
		r.step()
		r.wantState(p, "")
		r.wantSpent(35)

		r.node.lag = 0
		r.step()
		if e := r.wantState(p, "released 0.00"); e.Returned != "0.25" || e.Agent != "a" || e.Transaction != "" {
			t.Errorf("the entry is %+v", e)
		}
		r.wantState(neighbour, "confirmed 0.10")
		r.wantSpent(10)
		r.wantTidy()
	}
}

func TestOnlyAFinalizedTransferConfirms(t *testing.T) {
	r := newRig(t)
	p := r.exact(25)
	r.sellerNames(p, "0xinvented")
	tx := settled(p)
	slices.Reverse(tx.logs) // as some tokens order them
	hash := r.node.mine(2, tx)
	r.node.lag = 1
	r.step()
	r.wantState(p, "")
	r.node.lag = 0
	r.step()
	if e := r.wantState(p, "confirmed 0.25"); e.Transaction != hash || e.Atomic != "250000" {
		t.Errorf("the entry is %+v", e)
	}
	r.wantSpent(25)
	r.wantBypasses()
}

func TestUptoIsConfirmedAtWhatMoved(t *testing.T) {
	r := newRig(t)
	p := r.upto(90)
	r.node.mine(2, byProxy(p, 30))
	r.step()
	r.wantState(p, "confirmed 0.30")
	r.wantSpent(30)
	r.wantBypasses()
}

func TestUptoKeepsItsCeilingWithoutProof(t *testing.T) {
	for _, watched := range []bool{true, false} {
		r := newIdleRig(t)
		if watched {
			r.step()
		}
		large, small := r.upto(90), r.upto(5)
		// The seller passes the small settlement off as the large one's, by its hash and by its input.
		decoy := cashed(small, shop, cent)
		decoy.input = byProxy(large, 1).input
		r.sellerNames(large, r.node.mine(2, decoy, cashed(large, shop, 90*cent)))
		r.node.mine(life)
		r.step()
		r.wantState(large, "closed 0.90")
		r.wantState(small, "closed 0.05")
		r.wantSpent(95)
		r.wantBypasses()
	}
}

func TestOtherTermsWithTheSameNonceAreABypassAndReturnNothing(t *testing.T) {
	r := newRig(t)
	redirected, enlarged, ceiling := r.exact(1), r.exact(2), r.upto(50)
	twin := ceiling
	twin.Payee = thief
	hashes := []string{r.node.mine(2, cashed(redirected, thief, cent)), r.node.mine(2, cashed(enlarged, shop, 900*cent)), r.node.mine(2, byProxy(twin, 1))}
	r.sellerNames(ceiling, hashes[2])
	r.node.mine(life)
	r.step()
	r.wantBypasses(hashes...)
	r.wantState(redirected, "closed 0.01")
	r.wantState(enlarged, "closed 0.02")
	r.wantState(ceiling, "closed 0.50")
	r.wantSpent(53)
}

func TestCancelledPaymentIsReleasedOnlyWithTheTokensWord(t *testing.T) {
	r := newRig(t)
	authorization, permit := r.exact(25), r.upto(10)
	hash := r.node.mine(2, cancelled(authorization), sent{spends: []payment{permit}})
	r.step()
	r.wantSpent(35)
	r.node.mine(life)
	r.step()
	if e := r.wantState(authorization, "released 0.00"); e.Transaction != hash {
		t.Errorf("the entry is %+v", e)
	}
	r.wantState(permit, "closed 0.10")
	r.wantSpent(10)
	r.wantTidy()
}

func TestRPCAddedLaterCoversOlderPayments(t *testing.T) {
	r := newIdleRig(t)
	named, partial, unnamed, misnamed := r.exact(1), r.upto(20), r.exact(2), r.exact(3)
	hash := r.node.mine(2, settled(named))
	r.sellerNames(named, hash)
	r.sellerNames(misnamed, hash)
	r.sellerNames(partial, r.node.mine(2, byProxy(partial, 4)))
	r.node.mine(2, settled(unnamed), settled(misnamed), plain(thief, 7))
	const unusedCount = 3 * paymentsPerCommit
	for range unusedCount {
		r.exact(1)
	}
	r.node.mine(1e6)
	r.step()
	r.wantState(named, "confirmed 0.01")
	r.wantState(partial, "confirmed 0.04")
	r.wantState(unnamed, "closed 0.02")
	r.wantState(misnamed, "closed 0.03")
	r.wantSpent(10)
	r.wantBypasses()
	r.wantTidy()
	if r.node.largestBatch != callsPerBatch || r.node.requests > unusedCount/5 {
		t.Errorf("%d requests, the largest of %d calls", r.node.requests, r.node.largestBatch)
	}
}

func TestMissingContractHoldsUpNoOtherPayment(t *testing.T) {
	for _, fault := range []error{nil, errors.New("execution reverted")} {
		r := newRig(t)
		for range 2 * callsPerBatch {
			r.upto(1)
		}
		r.node.mine(1)
		p := r.exact(25)
		r.node.override = func(method string, params []json.RawMessage) (any, error) {
			if method == "eth_call" && strings.Contains(string(params[0]), x402.Permit2Address) {
				return "0x", fault
			}
			return nil, errPass
		}
		r.node.mine(life + 1)
		r.step()
		r.wantState(p, "released 0.00")
		r.wantSpent(2 * callsPerBatch)

		r.node.override = nil
		r.node.mine(61)
		r.step()
		r.wantSpent(0)
	}
}

func TestSellersTransactionCountsOnlyOnceFinalized(t *testing.T) {
	r := newIdleRig(t)
	p := r.upto(90)
	r.node.mine(life+1, cashed(p, shop, 90*cent))
	r.sellerNames(p, r.node.mine(1, byProxy(p, 1)))
	r.node.lag = 1
	r.step()
	r.wantState(p, "closed 0.90")
}

func TestBacklogIsWorkedOffOverManySteps(t *testing.T) {
	r := newRig(t)
	early := r.node.blocks[0].time
	for i := range roundsPerStep*callsPerBatch + 25 {
		if r.exact(1); i%7 == 0 {
			r.node.mine(1)
		}
	}
	r.node.mine(2 * life)
	if more, err := r.Step(t.Context()); !more || err != nil {
		t.Fatalf("more is %t, with %v", more, err)
	}
	// This one falls due before the place that the work has reached.
	last := &r.node.blocks[len(r.node.blocks)-1]
	early, last.time = last.time, early
	r.exact(1)
	last.time = early
	r.step()
	r.step()
	r.wantSpent(0)
	r.wantTidy()
}
