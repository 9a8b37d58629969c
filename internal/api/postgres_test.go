package api_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/postgres"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

// lateReads counts the keys with some prefixes that a transaction reads and did
// not fetch ahead. Each is a round trip under the one write lock.
type lateReads struct {
	store.SharedDriver
	prefixes []string
	count    atomic.Int64
}

type watchedTx struct {
	store.DriverTx
	owner *lateReads
	ahead []string
}

func (l *lateReads) BeginReading(ctx context.Context, keys []string) (store.DriverTx, error) {
	tx, err := l.SharedDriver.BeginReading(ctx, keys)
	return watchedTx{tx, l, keys}, err
}

func (tx watchedTx) Get(key string) ([]byte, error) {
	if !slices.Contains(tx.ahead, key) && slices.ContainsFunc(tx.owner.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
		tx.owner.count.Add(1)
	}
	return tx.DriverTx.Get(key)
}

func openPostgres(t *testing.T, database string) store.SharedDriver {
	t.Helper()
	driver, err := postgres.Open(t.Context(), database, "")
	apitest.Must(t, err)
	return driver
}

func TestQuestionsAndTheirCreditsAreFetchedAheadOnPostgres(t *testing.T) {
	t.Parallel()
	late := &lateReads{SharedDriver: openPostgres(t, postgrestest.Database(t)), prefixes: []string{"agent/", "daily", "credit", "once/", "sale/"}}
	d := apitest.PricedOn(t, late)
	d.Authorize(apitest.Bound, nil).Decision(allowed)
	d.Authorize(apitest.Bound, args{"amount": "0.30"}, "Idempotency-Key", "k").Decision(allowed)
	pay(t, d, apitest.Bound, onTask, 30, allowed)
	pay(t, d, apitest.Bound, onTask, 50, allowed)
	d.Authorize("", nil, signed(x402test.NewWallet())...).Decision(allowed)
	if d.ExpectLeft(apitest.Bound, "4.20"); late.count.Load() > 0 {
		t.Errorf("%d keys were not fetched ahead", late.count.Load())
	}
}

func TestReplicasOnPostgresShareSalesKeysAndBudgets(t *testing.T) {
	t.Parallel()
	database := postgrestest.Database(t)
	doors := []*apitest.Door{apitest.PricedOn(t, openPostgres(t, database)), apitest.PricedOn(t, openPostgres(t, database))}
	for token, headers := range map[string][]string{"": signed(x402test.NewWallet()), apitest.Bound: {"Idempotency-Key", "k"}} {
		answers := together(8, func(i int) apitest.Answer { return doors[i%2].Authorize(token, nil, headers...) })
		for _, answer := range answers {
			if answer.Expect(http.StatusOK, allowed).Body != answers[0].Body {
				t.Fatalf("two answers differ:\n%s%s", answer.Body, answers[0].Body)
			}
		}
	}
	if cashed := doors[0].Facilitator.Cashed() + doors[1].Facilitator.Cashed(); cashed != 1 {
		t.Errorf("one payment was cashed %d times", cashed)
	}
	together(14, func(i int) apitest.Answer { return doors[i%2].Authorize(apitest.Bound, nil) })
	var allows int
	for _, entry := range doors[0].Entries() {
		if entry.Agent == "researcher" && entry.Allows() {
			allows++
		}
	}
	if allows != 10 {
		t.Errorf("a budget for ten allowed %d", allows)
	}
}
