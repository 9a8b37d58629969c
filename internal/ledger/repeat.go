package ledger

import (
	"time"

	"github.com/safe4-proxy/safe4/internal/store"
)

// Attempts tracks the payments for one request (same task, method, URL and
// body), to tell a client that pays again and again for nothing from one that
// buys the same thing twice.
type Attempts struct {
	key string
	// run names this process. A payment that another run left on its way got no answer.
	run string
}

// AttemptsAt tracks one request. Its text may be of any length.
func AttemptsAt(account Account, request, run string) Attempts {
	return Attempts{store.HashedKey("attempts/", account.taskKey()+"/"+request), run}
}

type attempts struct {
	Run      string `json:"run"`
	OnTheWay int    `json:"on_the_way,omitzero"`
	Failed   int    `json:"failed,omitzero"`
	// The times, in Unix seconds, until which each kind can be cashed.
	OnTheWayUntil int64 `json:"on_the_way_until,omitzero"`
	FailedUntil   int64 `json:"failed_until,omitzero"`
}

func (a Attempts) load(tx *store.Tx, now time.Time) (attempts, error) {
	state, _, err := store.Load[attempts](tx, a.key)
	if state.Run != a.run {
		state = attempts{Run: a.run, Failed: state.Failed + state.OnTheWay, FailedUntil: max(state.FailedUntil, state.OnTheWayUntil)}
	}
	if state.FailedUntil <= now.Unix() {
		state.Failed, state.FailedUntil = 0, 0
	}
	return state, err
}

// Undelivered counts the payments that bought nothing and can still be cashed.
// Payments on their way are normal, and count only once one has failed.
func (a Attempts) Undelivered(tx *store.Tx, now time.Time) (int, error) {
	state, err := a.load(tx, now)
	if state.Failed == 0 {
		return 0, err
	}
	return state.Failed + state.OnTheWay, err
}

// Begin notes a payment that is about to leave, and can be cashed until expiry.
func (a Attempts) Begin(tx *store.Tx, now time.Time, expiry int64) error {
	state, err := a.load(tx, now)
	state.OnTheWay++
	state.OnTheWayUntil = max(state.OnTheWayUntil, expiry)
	tx.Save(a.key, state)
	return err
}

// End notes the seller's answer. A payment that was sent again and failed again
// is still one payment.
func (a Attempts) End(tx *store.Tx, now time.Time, expiry int64, delivered, resent bool) error {
	state, err := a.load(tx, now)
	if state.OnTheWay = max(state.OnTheWay-1, 0); state.OnTheWay == 0 {
		state.OnTheWayUntil = 0
	}
	switch {
	case delivered:
		state.Failed, state.FailedUntil = 0, 0
	case !resent:
		state.Failed, state.FailedUntil = state.Failed+1, max(state.FailedUntil, expiry)
	}
	if state.OnTheWay+state.Failed == 0 {
		tx.Delete(a.key)
	} else {
		tx.Save(a.key, state)
	}
	return err
}
