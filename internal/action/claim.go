package action

import (
	"context"
	"errors"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// leaseMargin is the time to record an attempt that ran to its timeout.
	leaseMargin = 30 * time.Second
	// storePause is the wait before a write that failed is tried again.
	storePause = time.Second
)

// claim is the right to make one attempt.
type claim struct {
	job
	// agent is nil for a notice.
	agent *config.Principal
	// source is the job's own record or, for a callback, its action's.
	source stored
	// expires is the end of the lease, on this machine's steady clock.
	expires time.Time
}

// deliver makes the attempt that a job is due for, if it is due for one.
func (q *Queue) deliver(t ticket) {
	d := q.dispatcher
	var c *claim
	err := d.store.UpdateReading(d.stopping, t.reads, func(tx *store.Tx) (err error) {
		c, err = q.claim(tx, t.id)
		return err
	})
	if err != nil {
		if d.stopping.Err() == nil {
			d.log.Error("claiming an action", "id", t.id, "error", err)
			q.wake(t, storePause)
		}
		return
	} else if c == nil {
		return
	}
	// The claim is on disk. After a crash from here on, the request counts as sent.
	result := q.attempt(c)
	for {
		err := d.store.UpdateReading(context.Background(), t.reads, func(tx *store.Tx) error { return q.finish(tx, c, result) })
		if err == nil {
			return
		}
		d.log.Error("recording an attempt", "id", t.id, "error", err)
		select {
		case <-time.After(storePause):
		case <-d.stopping.Done():
			return
		}
	}
}

// reads names the job's own records, for a store that fetches ahead.
func (t ticket) reads(tx *store.Tx) error {
	_, _, jobErr := store.Load[job](tx, jobKey(t.id))
	_, _, requestErr := store.Load[store.Raw](tx, requestKey(t.id))
	return errors.Join(jobErr, requestErr)
}

// standing finds an agent, and any reason why it may not send now.
func (q *Queue) standing(tx *store.Tx, from sender) (*config.Principal, *decision.Refusal, error) {
	agent, err := q.firewall.Principal(tx, from.agent, from.taskID)
	if err != nil {
		return nil, nil, err
	} else if agent == nil {
		return nil, decision.Refuse(decision.TaskExpired, "The agent is no longer in the configuration."), nil
	}
	halt, err := q.firewall.Halt(tx, agent, from.host)
	return agent, halt, err
}

// claim makes a job that is due active. It returns nil if there is nothing to send.
func (q *Queue) claim(tx *store.Tx, id string) (*claim, error) {
	j, _, err := store.Load[job](tx, jobKey(id))
	// Schedules count in milliseconds. A job with no wait is due even if the clock steps back.
	d, due := q.dispatcher, j.Due.UnixMilli() <= q.firewall.Time().UnixMilli() || j.Due.Equal(j.UpdatedAt)
	switch {
	// On a store of this process alone, a crash left any other's claim.
	case j.Status == Active && (due || !tx.Shared() && j.Claimant != d.name):
		lost := &Failure{Source: FromNetwork, Message: "safe4 stopped during the attempt."}
		return nil, q.settle(tx, &j, &result{sent: true, unanswered: true, cutOff: true, failure: lost})
	case j.Status != Pending || !due:
		return nil, err
	}
	if j.Unanswered && !q.idempotent(tx, &j) {
		return nil, q.fail(tx, &j, &Failure{Message: "An attempt got no answer, and the service may no longer honour its Idempotency-Key."})
	}
	lease := q.settings.Timeout + leaseMargin
	c := &claim{expires: time.Now().Add(lease)}
	if j.Kind != kindNotice {
		var halt *decision.Refusal
		if c.agent, halt, err = q.standing(tx, j.sender()); err != nil {
			return nil, err
		} else if halt != nil && halt.Code == decision.Frozen {
			d.park(&j)
			return nil, nil
		} else if halt != nil {
			return nil, q.fail(tx, &j, refused(halt))
		}
	}
	if j.Kind == kindCallback {
		if c.source, err = load(tx, j.CallbackOf); isNotFound(err) {
			return nil, q.fail(tx, &j, &Failure{Source: FromFirewall, Message: "Its action has expired."})
		}
	} else {
		c.source.job = j
		c.source.request, _, err = store.Load[store.Raw](tx, requestKey(id))
	}
	if err != nil {
		return nil, err
	}
	if j.Attempts++; j.Attempts == 1 {
		j.FirstTried = q.firewall.Time()
	}
	j.Claimant = d.name
	err = q.move(tx, &j, step{to: Active, after: lease, actor: byDelivery})
	c.job = j
	return c, err
}
