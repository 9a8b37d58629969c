package action

import (
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// MaxBackoff bounds the doubling wait, and maxRetryAfter the wait that a target asks for.
	MaxBackoff    = time.Hour
	maxRetryAfter = 24 * time.Hour
	// KeyLife is how long an idempotent service is trusted to remember a key. Stripe promises 24 hours.
	KeyLife = 23 * time.Hour
)

// changesOnRepeat reports whether a second sending could do the thing twice.
// Callbacks and notices only tell, so they are sent at least once.
func (j *job) changesOnRepeat() bool {
	return j.Kind == kindAction && (j.Paid || j.Method == http.MethodPost || j.Method == http.MethodPatch)
}

func refused(refusal *decision.Refusal) *Failure {
	return &Failure{Source: FromFirewall, Code: string(refusal.Code), Message: refusal.Text}
}

// finish records an attempt. A worker whose claim has been taken for lost changes nothing.
func (q *Queue) finish(tx *store.Tx, c *claim, r *result) error {
	j, _, err := store.Load[job](tx, jobKey(c.ID))
	if j.Status != Active || j.Attempts != c.Attempts || j.Claimant != c.Claimant || !j.Due.Equal(c.Due) {
		return err
	}
	return q.settle(tx, &j, r)
}

// settle moves an active job on, by what its attempt came to.
func (q *Queue) settle(tx *store.Tx, j *job, r *result) error {
	if r.frozen {
		j.Attempts--
		return q.move(tx, j, step{to: Pending, after: glanceEvery, actor: byDelivery})
	}
	if j.Kind == kindAction && len(r.body) > 0 {
		tx.Save(responseKey(j.ID), store.Raw(r.body))
	} else if j.Kind == kindAction && j.Attempts > 1 {
		tx.Delete(responseKey(j.ID))
	}
	j.ResponseCode, j.Truncated, j.DurationMS, j.Error = r.status, r.truncated, r.tookMS, nil
	if r.failure == nil {
		if r.spent != nil {
			tx.Save(requestKey(j.ID), r.spent)
		}
		return q.move(tx, j, step{to: Completed, actor: byDelivery})
	}
	j.Unanswered = j.Unanswered || r.unanswered && j.changesOnRepeat()
	if r.final || j.Attempts >= j.Retries || r.sent && j.Paid || r.unanswered && j.changesOnRepeat() && !q.idempotent(tx, j) {
		return q.fail(tx, j, r.failure)
	}
	next := step{to: Pending, after: max(backoff(q.settings.Backoff, j.Attempts), min(r.retryAfter, maxRetryAfter)), actor: byDelivery}
	if r.cutOff {
		next.after = 0 // the target did nothing wrong
	}
	j.Error = r.failure.recorded()
	return q.move(tx, j, next)
}

// idempotent reports whether the action's service honours Idempotency-Key, and still knows this one.
func (q *Queue) idempotent(tx *store.Tx, j *job) bool {
	s, err := load(tx, j.ID)
	if err != nil || q.firewall.Time().Sub(j.FirstTried) > KeyLife {
		return false
	}
	r, err := s.outgoing()
	return err == nil && q.access(&config.Principal{Name: j.Agent}, j.Kind, &r).Idempotent
}

// fail ends a job. If any attempt went unanswered, nobody may take it for undone.
func (q *Queue) fail(tx *store.Tx, j *job, cause *Failure) error {
	if j.Error = cause.recorded(); j.Unanswered {
		j.Error.Source = UnknownOutcome
		j.Error.Message += " The request may have been carried out: check at the service before a retry."
	}
	if j.Kind != kindAction {
		q.dispatcher.log.Warn("a callback or a notification was not delivered", "id", j.ID, "action_id", j.CallbackOf, "attempts", j.Attempts, "cause", j.Error.Message)
	}
	return q.move(tx, j, step{to: Failed, actor: byDelivery})
}

func (f Failure) recorded() *Failure {
	f.Message = redact.Shorten(f.Message, maxRecordedBytes)
	return &f
}

// backoff doubles with each attempt, and adds up to a quarter at random.
func backoff(first time.Duration, attempts int) time.Duration {
	const ceiling = MaxBackoff / 5 * 4
	wait := first
	for ; attempts > 1 && wait < ceiling; attempts-- {
		wait *= 2
	}
	wait = min(wait, ceiling)
	return wait + rand.N(wait/4+1) //nolint:gosec // no secret
}
