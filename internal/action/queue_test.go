package action_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/store"
)

func TestEachVerbTakesOnlyItsStatesAndItsOwner(t *testing.T) {
	t.Parallel()
	r, release := newRig(t, setup{Settings: action.Settings{Backoff: time.Hour}}), make(chan struct{})
	defer close(release)
	good, bad, busy, slow := newTarget(t), newTarget(t, answer(400)), newTarget(t, answer(503)), newTarget(t, stall(release))
	inState := func(status action.Status) string {
		url := map[action.Status]string{action.Pending: busy.URL, action.Active: slow.URL, action.Failed: bad.URL}[status]
		if url == "" {
			url = good.URL
		}
		a := r.send(action.Spec{URL: url, Approve: status == action.AwaitingApproval || status == action.Cancelled})
		if status == action.Cancelled {
			r.ok(r.Cancel(ctx, r.a, a.ID))
		}
		return r.await(a.ID, func(a *action.Action) bool {
			return a.Status == status && (status != action.Pending || a.Attempts == 1)
		}).ID
	}
	permitted := map[action.Status][]string{
		action.AwaitingApproval: {"approve", "cancel"}, action.Pending: {"cancel"}, action.Failed: {"retry"}, action.Cancelled: {"retry"},
	}
	for _, status := range action.Statuses {
		for verb, leadsTo := range map[string]action.Status{"approve": action.Pending, "cancel": action.Cancelled, "retry": ""} {
			call := map[string]func(action.Caller, string) (*action.Action, error){
				"approve": func(c action.Caller, id string) (*action.Action, error) { return r.Approve(ctx, c, id) },
				"cancel":  func(c action.Caller, id string) (*action.Action, error) { return r.Cancel(ctx, c, id) },
				"retry":   func(c action.Caller, id string) (*action.Action, error) { return r.Retry(ctx, c, id) },
			}[verb]
			id := inState(status)
			equal(t, "actions", fmt.Sprint(r.ok(r.Get(ctx, r.a, id)).Actions), fmt.Sprint(permitted[status]))
			_, err := r.Get(ctx, r.b, id)
			refusedWith(t, err, 404, "NOT_FOUND", "")
			_, err = call(r.b, id)
			refusedWith(t, err, 404, "NOT_FOUND", "")
			switch a, err := call(r.a, id); {
			case !slices.Contains(permitted[status], verb):
				refusedWith(t, err, 409, "INVALID_STATE", "is "+string(status)+",")
			case verb == "retry":
				equal(t, "retry_of", r.ok(a, err).RetryOf, id)
				equal(t, "held again", a.Status == action.AwaitingApproval, status == action.Cancelled)
				equal(t, "a second retry", r.ok(call(r.a, id)).ID, a.ID)
			default:
				equal(t, verb, r.ok(a, err).Status, leadsTo)
			}
		}
	}
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, setup{}), newTarget(t)
	form := map[string]string{"content-type": "application/x-www-form-urlencoded"}
	text := func(size int) []byte { return []byte(`"` + strings.Repeat("x", size) + `"`) }
	for _, c := range []struct {
		spec        action.Spec
		status      int
		code, words string
	}{
		{action.Spec{}, 400, "INVALID_ARGUMENT", "url must"},
		{action.Spec{URL: "ftp://" + to.host()}, 400, "INVALID_ARGUMENT", "url must"},
		{action.Spec{URL: "http://me:pw@" + to.host()}, 400, "INVALID_ARGUMENT", "user name"},
		{action.Spec{URL: to.URL + "/" + strings.Repeat("x", action.MaxURLBytes)}, 400, "INVALID_ARGUMENT", "url has"},
		{action.Spec{URL: to.URL, Callback: "nowhere"}, 400, "INVALID_ARGUMENT", "callback must"},
		{action.Spec{URL: to.URL, Sync: true, Approve: true}, 400, "invalid_sync", ""},
		{action.Spec{URL: to.URL, Method: "CONNECT"}, 400, "INVALID_ARGUMENT", "method"},
		{action.Spec{URL: to.URL, Retries: new(0)}, 400, "INVALID_ARGUMENT", "retries"},
		{action.Spec{URL: to.URL, Retries: new(101)}, 400, "INVALID_ARGUMENT", "retries"},
		{action.Spec{URL: to.URL, Dedupe: strings.Repeat("x", 256)}, 400, "INVALID_ARGUMENT", "dedupe"},
		{action.Spec{URL: to.URL, Method: "get", Body: text(1)}, 400, "INVALID_ARGUMENT", "GET"},
		{action.Spec{URL: to.URL, Body: []byte(`{"amount":1,"amount":999}`)}, 400, "INVALID_ARGUMENT", "body"},
		{action.Spec{URL: to.URL, Body: []byte(`[1]`), Headers: form}, 400, "INVALID_ARGUMENT", "object"},
		{action.Spec{URL: to.URL, Headers: map[string]string{"A": "x\r\nB: y"}}, 400, "INVALID_ARGUMENT", "header"},
		{action.Spec{URL: to.URL, Headers: map[string]string{"a": "1", "A": "2"}}, 400, "INVALID_ARGUMENT", "twice"},
		{action.Spec{URL: to.URL, Headers: map[string]string{"host": "other"}}, 400, "INVALID_ARGUMENT", "Host"},
		{action.Spec{URL: to.URL, Headers: map[string]string{"x_http_method_override": "DELETE"}}, 400, "INVALID_ARGUMENT", "cannot set"},
		{action.Spec{URL: to.URL, Body: text(action.MaxBodyBytes)}, 413, "BODY_TOO_LARGE", "256 KiB"},
		{action.Spec{URL: to.URL, Body: text(64 << 10), Approve: true, Dedupe: "k"}, 413, "BODY_TOO_LARGE", "64 KiB"},
		{action.Spec{URL: to.URL, Body: fmt.Appendf(nil, `{%s:[%s1]}`, text(100_000), strings.Repeat("{},", 40_000)), Headers: form}, 413, "BODY_TOO_LARGE", ""},
	} {
		_, err := r.Send(ctx, r.a, c.spec)
		refusedWith(t, err, c.status, c.code, c.words)
	}
	equal(t, "entries", len(r.chain()), 0)
	r.ends(r.send(action.Spec{URL: to.URL, Dedupe: "k"}), action.Completed, 1, "")
	equal(t, "arrivals", to.count(), 1)
}

func TestSyncReturnsTheEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	a := r.send(action.Spec{URL: newTarget(t, answer(503), answer(201)).URL, Sync: true})
	equal(t, "the end", fmt.Sprint(a.Status, a.Attempts, a.ResponseCode, a.ResponseBody, a.Error), "completed2 201Created<nil>")
}

func TestSyncGivesUpAfter50Seconds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, services(config.Service{Match: "127.0.0.1", Approve: []config.Route{{Method: "DELETE", Path: "*"}}}))
		began := time.Now()
		a := r.send(action.Spec{URL: "http://127.0.0.1/", Body: []byte(`{"_method":"DELETE"}`), Sync: true})
		equal(t, "status, and the wait on the bubble's clock", fmt.Sprint(a.Status, " ", time.Since(began)), "awaiting_approval 50s")
	})
}

func TestDedupeHoldsForADayPerAgent(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, setup{}), newTarget(t)
	spec := action.Spec{URL: to.URL, Dedupe: "refund-7"}
	ids := make([]string, 32)
	var calls sync.WaitGroup
	for i := range ids {
		calls.Go(func() {
			if a, err := r.Send(ctx, r.a, spec); err == nil {
				ids[i] = a.ID
			}
		})
	}
	calls.Wait()
	equal(t, "ids", len(slices.Compact(ids)), 1)
	first := r.ends(&action.Action{ID: ids[0]}, action.Completed, 1, "")
	equal(t, "another agent's is the same", r.ok(r.Send(ctx, r.b, spec)).ID == first.ID, false)

	r.skip(action.DedupeFor - 10*time.Minute)
	equal(t, "within the day", r.send(spec).ID, first.ID)
	r.skip(action.KeptFor - action.DedupeFor)
	second := r.ends(r.send(spec), action.Completed, 1, "")
	r.skip(time.Hour) // the first expires, and must not take the key with it
	equal(t, "the key's new action", r.send(spec).ID, second.ID)
	eventually(t, "three arrivals", func() bool { return to.count() == 3 })
}

func TestListIsNewestFirstFilteredAndPaged(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, setup{}), newTarget(t)
	var ids []string
	for i := range 7 {
		a := r.send(action.Spec{URL: to.URL + "?api_key=sesame", Approve: i%2 == 0, Sync: i%2 == 1})
		ids = slices.Insert(ids, 0, a.ID)
	}
	others := r.ok(r.Send(ctx, r.b, action.Spec{URL: to.URL, Approve: true}))
	check := func(page action.Page, total int, want ...string) {
		t.Helper()
		var got []string
		for _, a := range page.Data {
			got = append(got, a.ID)
		}
		equal(t, "page", fmt.Sprint(page.Total, got), fmt.Sprint(total, want))
	}
	own := func(filter action.Filter) action.Page {
		page, err := r.List(ctx, r.a, filter)
		must(t, err)
		return page
	}
	check(own(action.Filter{Agent: "b"}), 7, ids...)
	check(own(action.Filter{Limit: 2, Before: ids[1]}), 7, ids[2:4]...)
	check(own(action.Filter{Status: action.Completed, Limit: 2}), 3, ids[1], ids[3])
	check(own(action.Filter{Status: action.Failed}), 0)
	_, err := r.List(ctx, r.a, action.Filter{Status: "done"})
	refusedWith(t, err, 400, "INVALID_ARGUMENT", "status")
	must(t, r.store.Read(ctx, func(snapshot store.Snapshot) error {
		page, err := action.List(snapshot, action.Filter{Limit: 2})
		must(t, err)
		check(page, 8, others.ID, ids[0])
		equal(t, "an operator's view", page.Data[1].URL, to.URL+"?api_key=***")
		depth, err := action.Depth(snapshot)
		equal(t, "depth", fmt.Sprint(depth), "map[active:0 awaiting_approval:5 cancelled:0 completed:3 failed:0 pending:0]")
		return err
	}))
}

func TestFinishedActionsExpireAndLeaveNothing(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, setup{}), newTarget(t, answer(200))
	a := r.send(action.Spec{URL: to.URL, Dedupe: "k", Callback: to.URL, Sync: true})
	eventually(t, "the callback's end", func() bool { return len(r.chain()) == 6 })
	r.skip(action.KeptFor - time.Hour)
	r.ok(r.Get(ctx, r.a, a.ID))
	r.skip(time.Hour)
	_, err := r.Get(ctx, r.a, a.ID)
	refusedWith(t, err, 404, "NOT_FOUND", "")
	var left []string
	must(t, r.store.Read(ctx, func(snapshot store.Snapshot) error {
		return snapshot.Scan("action", "", func(key string, value []byte) error {
			left = append(left, key+"="+string(value))
			return nil
		})
	}))
	equal(t, "keys", fmt.Sprint(left), `[action-agents=["a"] action-count/a=[0,0,0,0,0,0] action-unfinished/a=0]`)
}

func TestAFreezeMakesActionsWaitAndAnEndedTaskFailsThem(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, setup{}), newTarget(t)
	issued, token, err := r.firewall.IssueTask(ctx, "a", config.Task{Match: "off"}, 0, operator)
	must(t, err)
	underTask := action.Caller{Agent: r.firewall.Authenticate(config.HashToken(token))}
	_, err = r.firewall.Freeze(ctx, firewall.Target{Agent: "a"}, operator)
	must(t, err)
	waiting, doomed := r.send(action.Spec{URL: to.URL}), r.ok(r.Send(ctx, underTask, action.Spec{URL: to.URL}))
	equal(t, "another agent", r.ok(r.Send(ctx, r.b, action.Spec{URL: to.URL, Sync: true})).Status, action.Completed)
	equal(t, "while frozen", fmt.Sprint(r.ok(r.Get(ctx, r.a, waiting.ID)).Status, to.count()), "pending1")

	_, err = r.firewall.RevokeTask(ctx, issued.Task.ID, operator)
	must(t, err)
	_, err = r.firewall.Unfreeze(ctx, firewall.Target{Agent: "a"}, operator)
	must(t, err)
	r.ends(waiting, action.Completed, 1, "")
	equal(t, "code", r.ends(doomed, action.Failed, 0, action.FromFirewall).Error.Code, "TASK_EXPIRED")
	_, err = r.Send(ctx, underTask, action.Spec{URL: to.URL})
	refusedWith(t, err, 403, "TASK_EXPIRED", "")
}

// crowd makes many calls at once, so that they share commits, and returns their errors.
func crowd(count int, call func() error) (errs []error) {
	const callers = 200
	var mu sync.Mutex
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for i := caller; i < count; i += callers {
				if err := call(); err != nil {
					mu.Lock()
					errs = append(errs, err)
					mu.Unlock()
				}
			}
		})
	}
	running.Wait()
	return errs
}

func TestAnAgentsQueueIsBounded(t *testing.T) {
	t.Parallel()
	r, to := rigOn(t, onDisk(t), setup{}), newTarget(t)
	_, err := r.firewall.Freeze(ctx, firewall.Target{}, operator)
	must(t, err)
	overflow := func(count int, spec action.Spec, code string) {
		errs := crowd(count+1, func() error { _, err := r.Send(ctx, r.a, spec); return err })
		equal(t, "refusals", len(errs), 1)
		refusedWith(t, errs[0], http.StatusTooManyRequests, code, "limit")
	}
	overflow(1000, action.Spec{URL: to.URL, Approve: true}, "TOO_MANY_APPROVALS")
	overflow(action.MaxUnfinished-1000, action.Spec{URL: to.URL}, "QUEUE_FULL")
	r.ok(r.Send(ctx, r.b, action.Spec{URL: to.URL}))
}

func TestLargeHeldActionsDoNotBurstACommit(t *testing.T) {
	t.Parallel()
	r, to := rigOn(t, onDisk(t), setup{}), newTarget(t)
	ids := make(chan string, 100)
	spec := action.Spec{URL: to.URL, Approve: true, Body: []byte(`"` + strings.Repeat("x", 60<<10) + `"`)}
	errs := crowd(cap(ids), func() error {
		a, err := r.Send(ctx, r.a, spec)
		if err == nil {
			ids <- a.ID
		}
		return err
	})
	errs = append(errs, crowd(len(ids), func() error { _, err := r.Cancel(ctx, r.a, <-ids); return err })...)
	equal(t, "errors", fmt.Sprint(errs), "[]")
}
