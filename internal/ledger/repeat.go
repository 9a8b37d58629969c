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
	// run names this process.
	run string
}

// AttemptsAt tracks one request. Its text may be of any length.
func AttemptsAt(account Account, request, run string) Attempts {
	return Attempts{store.HashedKey("attempts/", account.taskKey(), "/", request), run}
}

// answerSeconds is how long another replica's payment may be on its way before
// it is taken to have got no answer.
const answerSeconds = 60

// tries is some payments, and the Unix time until which one can be cashed.
type tries struct {
	Count int   `json:"count"`
	Until int64 `json:"until"`
}

func (t tries) plus(other tries) tries {
	return tries{t.Count + other.Count, max(t.Until, other.Until)}
}

// underWay is the payments that one run has let out and has no answer to.
type underWay struct {
	Run   string `json:"run"`
	Tries tries  `json:"tries"`
	// Since is when the last of them left.
	Since int64 `json:"since"`
}

type attempts struct {
	Failed   tries      `json:"failed,omitzero"`
	UnderWay []underWay `json:"under_way,omitempty"`
}

// load returns the state with this run's own payments first.
func (a Attempts) load(tx *store.Tx, now time.Time) (attempts, error) {
	stored, _, err := store.Load[attempts](tx, a.key)
	state := attempts{Failed: stored.Failed, UnderWay: []underWay{{Run: a.run}}}
	for _, other := range stored.UnderWay {
		switch {
		case other.Run == a.run:
			state.UnderWay[0] = other
		case other.Tries.Count == 0:
		case tx.Shared() && now.Unix()-other.Since < answerSeconds:
			state.UnderWay = append(state.UnderWay, other)
		default:
			state.Failed = state.Failed.plus(other.Tries)
		}
	}
	if state.Failed.Until <= now.Unix() {
		state.Failed = tries{}
	}
	return state, err
}

func (s attempts) total() int {
	total := s.Failed.Count
	for _, run := range s.UnderWay {
		total += run.Tries.Count
	}
	return total
}

// Undelivered counts the payments that bought nothing and can still be cashed.
// Payments on their way are normal, and count only once one has failed.
func (a Attempts) Undelivered(tx *store.Tx, now time.Time) (int, error) {
	state, err := a.load(tx, now)
	if state.Failed.Count == 0 {
		return 0, err
	}
	return state.total(), err
}

// Begin notes a payment that is about to leave, and can be cashed until expiry.
func (a Attempts) Begin(tx *store.Tx, now time.Time, expiry int64) error {
	state, err := a.load(tx, now)
	own := &state.UnderWay[0]
	own.Tries, own.Since = own.Tries.plus(tries{1, expiry}), now.Unix()
	tx.SaveOften(a.key, state)
	return err
}

// End notes the seller's answer. A payment that was sent again and failed again
// is still one payment.
func (a Attempts) End(tx *store.Tx, now time.Time, expiry int64, delivered, resent bool) error {
	state, err := a.load(tx, now)
	own := &state.UnderWay[0].Tries
	if own.Count--; own.Count <= 0 {
		*own = tries{}
	}
	switch {
	case delivered:
		state.Failed = tries{}
	case !resent:
		state.Failed = state.Failed.plus(tries{1, expiry})
	}
	if state.total() == 0 {
		tx.Delete(a.key)
	} else {
		tx.SaveOften(a.key, state)
	}
	return err
}
