package firewall_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console/consoletest"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

const twoAgents = `{"agents": [{"name": "a", "task": {"id": "ta", "match": "off"}}, {"name": "b", "mode": "observe", "task": {"id": "tb", "match": "off"}}]}`

func TestAFreezeStopsItsTargetAndNothingElse(t *testing.T) {
	t.Parallel()
	w, ctx := consoletest.New(t, twoAgents), context.Background()
	agents := []*config.Principal{w.Agent("a"), w.Issue("a", config.Task{ID: "issued", Match: "off"}, 0), w.Agent("b")}
	// Each agent in turn buys from x and from y: F where that is frozen.
	pattern := func(w *consoletest.World) (got string) {
		for _, agent := range agents {
			for _, host := range []string{"x.test", "api.y.test"} {
				if w.Buy(agent, "https://"+host+"/", "Data", 0.01).ReasonCode == decision.Frozen {
					got += "F"
				} else {
					got += "."
				}
			}
		}
		return got
	}
	shouted := "0x" + strings.ToUpper(consoletest.Payee("x.test")[2:])
	for target, want := range map[firewall.Target]string{
		{}: "FFFFFF", {Agent: "a"}: "FFFF..", {Agent: " b\n"}: "....FF", {Task: "issued"}: "..FF..", {Task: "tb"}: "....FF",
		{Payee: shouted}: "F.F.F.", {Payee: "X.test"}: "F.F.F.", {Payee: "*.y.test"}: ".F.F.F",
	} {
		for range 2 { // the second changes nothing, so one lifts it
			_, err := w.Firewall.Freeze(ctx, target, consoletest.Operator)
			w.Must(err)
		}
		if got := pattern(consoletest.Over(t, twoAgents, w.Books)); got != want {
			t.Errorf("freezing %s gave %s, want %s", target, got, want)
		}
		if left, err := w.Firewall.Unfreeze(ctx, target, consoletest.Operator); err != nil || len(left) > 0 || pattern(w) != "......" {
			t.Errorf("lifting %s left %v: %v", target, left, err)
		}
	}
}

func TestAFreezeThatWouldMissItsTargetIsRefused(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, twoAgents)
	for target, want := range map[firewall.Target]int{{Agent: " "}: 400, {Agent: "a", Task: "ta"}: 400, {Payee: "0x123"}: 400, {Agent: "c"}: 404, {Task: "tc"}: 404} {
		_, freezing := w.Firewall.Freeze(context.Background(), target, consoletest.Operator)
		_, lifting := w.Firewall.Unfreeze(context.Background(), target, consoletest.Operator)
		for _, err := range []error{freezing, lifting} {
			if refusal, ok := errors.AsType[*reply.Error](err); !ok || refusal.Status != want {
				t.Errorf("%#v gave %v, want %d", target, err, want)
			}
		}
	}
}

func TestARevokedTaskPaysNothingFromThatMoment(t *testing.T) {
	t.Parallel()
	w, ctx := consoletest.New(t, twoAgents), context.Background()
	issued, token, err := w.Firewall.IssueTask(ctx, "b", config.Task{Match: "off"}, time.Hour, consoletest.Operator)
	w.Must(err)
	hash := config.HashToken(token)
	agent := w.Firewall.Authenticate(hash)
	var lookups sync.WaitGroup
	for range 4 {
		lookups.Go(func() {
			for range 500 {
				w.Firewall.Authenticate(hash)
			}
		})
	}
	_, err = w.Firewall.RevokeTask(ctx, issued.Task.ID, consoletest.Operator)
	if lookups.Wait(); err != nil || w.Firewall.Authenticate(hash) != nil {
		t.Errorf("the token still works: %v", err)
	}
	// This request was let in before, and its agent only observes.
	if made := w.Buy(agent, "https://x.test/", "Data", 0.01); made.ReasonCode != decision.TaskExpired {
		t.Errorf("got %s", made.ReasonCode)
	}
	w.Must(w.Books.Store.View(ctx, func(snapshot store.Snapshot) error {
		return snapshot.Scan("", "", func(key string, value []byte) error {
			if strings.Contains(key+string(value), token) {
				t.Errorf("the token is stored at %s", key)
			}
			return nil
		})
	}))
}

func TestARevokedTokenStaysDeadWhileTheStoreIsAway(t *testing.T) {
	t.Parallel()
	w, ctx := consoletest.New(t, twoAgents), context.Background()
	issued, token, err := w.Firewall.IssueTask(ctx, "a", config.Task{Match: "off"}, 0, consoletest.Operator)
	if w.Must(err); w.Firewall.Authenticate(config.HashToken(token)) == nil {
		t.Fatal("the token never worked")
	}
	if consoletest.Over(t, `{}`, w.Books).Firewall.Authenticate(config.HashToken(token)) != nil {
		t.Error("the token outlives its agent")
	}
	_, err = w.Firewall.RevokeTask(ctx, issued.Task.ID, consoletest.Operator)
	w.Must(errors.Join(err, w.Books.Store.Close()))
	if w.Firewall.Authenticate(config.HashToken(token)) != nil {
		t.Error("the token works again")
	}
}
