package action_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

// holding lists the keys of the records that hold a text.
func (r *rig) holding(text string) (keys []string) {
	must(r.t, r.store.View(ctx, func(snapshot store.Snapshot) error {
		return snapshot.Scan("", "", func(key string, value []byte) error {
			if strings.Contains(string(value), text) {
				keys = append(keys, key)
			}
			return nil
		})
	}))
	return keys
}

// shown is all that an agent and an operator can read of an action.
func (r *rig) shown(id string) string {
	views := []any{r.ok(r.Get(ctx, r.a, id))}
	must(r.t, r.store.View(ctx, func(snapshot store.Snapshot) error {
		held, err := approval.Read(snapshot, id)
		views = append(views, held, r.ok(action.Read(snapshot, id)))
		return err
	}))
	text, err := json.Marshal(views)
	must(r.t, err)
	return string(text)
}

func TestCredentialsAreSentNeverShownAndKeptOnlyForARetry(t *testing.T) {
	t.Parallel()
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct{ contentType, body string }{
		{"application/json", `{"order":"o-17","user":{"password":"hush-body"}}`},
		{"application/json", `"{\"order\":\"o-17\",\"password\":\"hush-body\"}"`},
		{form, `{"order":"o-17","user":{"password":"hush-body"}}`},
		{form, `"{\"order\":\"o-17\",\"password\":\"hush-body\"}"`},
		{form, `"order=o-17&client_secret=hush-body"`},
	} {
		r, to, hook := newRig(t, setup{}), newTarget(t, answer(400), answer(200)), newTarget(t)
		first := r.send(action.Spec{
			URL: to.URL + "/?api_key=hush-query", Body: []byte(c.body), Approve: true, Callback: hook.URL,
			Headers: map[string]string{"Content-Type": c.contentType, "X-Own": "hush-header"},
		})
		seen := r.shown(first.ID)
		r.resolve(first.ID, approval.Approved)
		r.ends(first, action.Failed, 1, action.FromResponse)
		second := r.ok(r.Retry(ctx, r.a, first.ID))
		equal(t, "kept for the retry", fmt.Sprint(r.holding("hush")), "[action-request/"+second.ID+"]")
		r.resolve(second.ID, approval.Approved)
		r.ends(second, action.Completed, 1, "")
		equal(t, "kept at the end", fmt.Sprint(r.holding("hush")), "[]")

		for _, got := range to.arrivals() {
			equal(t, "sent", strings.Count(got.body+got.URL.RawQuery+got.Header.Get("X-Own"), "hush"), 3)
		}
		eventually(t, "the callbacks", func() bool { return hook.count() == 2 })
		seen += r.shown(first.ID) + r.shown(second.ID) + hook.arrivals()[0].body + hook.arrivals()[1].body
		if strings.Contains(seen, "hush") || strings.Count(seen, "o-17") != 11 {
			t.Errorf("%s is shown as %s", c.body, seen)
		}
	}
}

func TestACallbackRepeatsNoPaymentFromAQuery(t *testing.T) {
	t.Parallel()
	wallet := x402test.NewWallet()
	_, payment := wallet.Pay(x402test.Listing{PayTo: wallet.Address(), Amount: "10000"})
	r, hook := newRig(t, setup{}), newTarget(t)
	held := r.send(action.Spec{URL: newTarget(t).URL + "/?p=" + url.QueryEscape(payment), Method: "GET", Approve: true, Callback: hook.URL})
	r.ok(r.Cancel(ctx, r.a, held.ID))
	eventually(t, "the callback's end", func() bool { return len(r.holding(`"kind":"cbk"`)) == 0 })
	equal(t, "callbacks", hook.count(), 1)
	equal(t, "the payment", strings.Contains(hook.arrivals()[0].body, url.QueryEscape(payment)[100:160]), false)
}
