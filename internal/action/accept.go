package action

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// MaxUnfinished is how many actions and callbacks one agent may have queued.
	MaxUnfinished = 10_000
	// DedupeFor is how long a dedupe key stands for its first action.
	DedupeFor = 24 * time.Hour
	// maxRecordedBytes bounds each text in a job, and so in an audit entry.
	maxRecordedBytes = 400
)

// firstSent is what a dedupe key stands for.
type firstSent struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
}

// draft is an action that is checked, and not yet accepted.
type draft struct {
	caller  Caller
	spec    Spec
	encoded store.Raw
	request request
	// gated is set if the operator's rules hold the request.
	gated, paid bool
	bodySHA256  string
	// held is the approval that accepting it opened, if any.
	held *approval.Approval
}

// Send accepts an action, and returns it once it is on disk or, with Sync, at its end.
func (q *Queue) Send(ctx context.Context, caller Caller, spec Spec) (*Action, error) {
	d, err := q.draft(caller, spec)
	if err != nil {
		return nil, err
	}
	var s stored
	err = q.firewall.Store.Update(ctx, func(tx *store.Tx) error {
		j := newJob(kindAction, q.firewall.Time())
		if spec.Dedupe != "" {
			j.DedupeKey = store.HashedKey("action-dedupe/", caller.Agent.Name+" "+spec.Dedupe)
			first, found, err := store.Load[firstSent](tx, j.DedupeKey)
			if err != nil {
				return err
			} else if found && j.CreatedAt.Sub(first.At) < DedupeFor {
				s, err = load(tx, first.ID)
				return err
			}
			tx.Save(j.DedupeKey, firstSent{j.ID, j.CreatedAt})
		}
		if err := q.accept(tx, d, j); err != nil {
			return err
		}
		s = stored{job: *j, request: d.encoded}
		return nil
	})
	if err != nil && s.ID != "" {
		// A commit that fails may have been written all the same.
		return nil, reply.Errorf(http.StatusServiceUnavailable, "UNAVAILABLE",
			"The action may or may not be stored (%v). Get %s before you send it again.", err, s.ID)
	} else if err != nil {
		return nil, err
	}
	q.announce(d)
	a, err := q.view(s)
	if err == nil && spec.Sync {
		a = q.await(ctx, caller, a)
	}
	return a, err
}

// Retry makes a new action like one that failed or was cancelled. Asked again,
// it returns the same new one.
func (q *Queue) Retry(ctx context.Context, caller Caller, id string) (*Action, error) {
	var d *draft
	a, err := q.change(ctx, caller, id, verbRetry, func(tx *store.Tx, old *stored) (string, error) {
		if old.RetriedAs != "" {
			return old.RetriedAs, nil
		}
		spec, err := old.spec()
		if err == nil {
			d, err = q.draft(caller, spec)
		}
		if err != nil {
			return "", err
		}
		j := newJob(kindAction, q.firewall.Time())
		j.RetryOf, j.Rejected, j.Doubted = id, old.Rejected, old.Unanswered || old.Doubted
		if j.Doubted {
			j.Key = old.Key
		}
		old.RetriedAs = j.ID
		tx.Save(jobKey(id), old.job)
		if spent := old.spent(); spent != nil {
			tx.Save(requestKey(id), spent)
		}
		return j.ID, q.accept(tx, d, j)
	})
	if err == nil && d != nil {
		q.announce(d)
	}
	return a, err
}

func (q *Queue) announce(d *draft) {
	if d.held != nil {
		q.firewall.LogHold(d.held)
	}
}

func (q *Queue) draft(caller Caller, written Spec) (d *draft, err error) {
	d = &draft{caller: caller}
	if d.spec, err = written.normal(); err != nil {
		return nil, err
	} else if d.request, err = d.spec.request(); err != nil {
		return nil, err
	} else if err := q.checkCallback(caller, d.spec.Callback); err != nil {
		return nil, err
	}
	d.gated, d.paid = q.access(caller.Agent, kindAction, &d.request).NeedsApproval, proxy.Pays(d.request.header, d.request.url.RawQuery, d.request.body)
	if len(d.request.body) > 0 {
		sum := sha256.Sum256(d.request.body)
		d.bodySHA256 = hex.EncodeToString(sum[:])
	}
	d.encoded, err = json.Marshal(&d.spec, json.Deterministic(true))
	return d, err
}

func recordedURL(r *request) string { return redact.Shorten(redact.URL(r.address()), maxRecordedBytes) }

func (r *request) address() string { return r.url.Scheme + "://" + r.hostHeader + r.url.RequestURI() }

// accept files a new action, as pending or as held.
func (q *Queue) accept(tx *store.Tx, d *draft, j *job) error {
	agent := d.caller.Agent
	j.Agent, j.Method, j.Host, j.Destination = agent.Name, d.spec.Method, d.request.url.Host, recordedURL(&d.request)
	j.Retries, j.Paid, j.HasCallback = *d.spec.Retries, d.paid, d.spec.Callback != ""
	if task := agent.Rules.Task; task != nil {
		j.TaskID = task.ID
	}
	halt, err := q.firewall.Halt(tx, agent, j.Host)
	if err != nil {
		return err
	} else if halt != nil && halt.Code != decision.Frozen {
		return reply.Errorf(http.StatusForbidden, string(halt.Code), "%s", halt.Text)
	}
	if unfinished, _, err := store.Load[int](tx, unfinishedKey(j.Agent)); err != nil || unfinished >= MaxUnfinished {
		return cmp.Or[error](err, reply.Errorf(http.StatusTooManyRequests, "QUEUE_FULL", "This agent has %d unfinished actions, which is the limit.", MaxUnfinished))
	}
	first := step{to: Pending, actor: d.caller.actor(), bodySHA256: d.bodySHA256, headers: slices.Sorted(maps.Keys(d.spec.Headers))}
	if d.held, err = q.hold(tx, d, j); err != nil {
		return err
	} else if d.held != nil {
		first.to = AwaitingApproval
	}
	tx.Save(requestKey(j.ID), d.encoded)
	return q.move(tx, j, first)
}
