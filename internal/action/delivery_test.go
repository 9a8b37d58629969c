package action_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func signature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func TestAnswersAreTriedAgainOrNot(t *testing.T) {
	t.Parallel()
	r, elsewhere := newRig(t, setup{}), newTarget(t)
	for status, attempts := range map[int]int{
		200: 1, 202: 1, 204: 1, 299: 1, 302: 1, 307: 1, 400: 1, 402: 1, 403: 1, 409: 1, 408: 3, 425: 3, 429: 3, 500: 3, 502: 3, 503: 3,
	} {
		to := newTarget(t, answer(status, "Location", elsewhere.URL))
		end, source := action.Failed, action.FromResponse
		if status < 300 {
			end, source = action.Completed, ""
		}
		equal(t, "response_code", r.ends(r.send(action.Spec{URL: to.URL}), end, attempts, source).ResponseCode, status)
		equal(t, "arrivals", to.count(), attempts)
	}
	equal(t, "redirects followed", elsewhere.count(), 0)
}

func TestEachAttemptCarriesItsHeaders(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, setup{Settings: action.Settings{SigningSecret: "s3"}}), newTarget(t, answer(500), answer(200))
	a := r.ends(r.send(action.Spec{
		URL: to.URL + "/a%2Fb?q=two words#part", Method: "patch", Body: []byte(`{ "amount": 12345678901234567890.10 }`),
		Headers: map[string]string{"x-own": "kept-value", "X-SafeFetch-Attempt": "9", "Safe4-Token": "mine", "Accept-Encoding": "gzip"},
	}), action.Completed, 2, "")
	for i, got := range to.arrivals() {
		equal(t, "request", got.Method+" "+got.RequestURI+" "+got.body, `PATCH /a%2Fb?q=two%20words {"amount":12345678901234567890.10}`)
		for name, want := range map[string]string{
			"Idempotency-Key": a.ID, "X-SafeFetch-Action-Id": a.ID, "X-SafeFetch-Attempt": fmt.Sprint(i + 1), "X-SafeFetch-Signature": signature("s3", got.body),
			"Content-Type": "application/json", "X-Own": "kept-value", "Safe4-Token": "", "Accept-Encoding": "",
		} {
			equal(t, name, strings.Join(got.Header.Values(name), ","), want)
		}
	}
	equal(t, "shown", a.Headers["X-Own"], "***")
	equal(t, "history", fmt.Sprint(r.history(a.ID)), "[action pending agent:a rest action active safe4 delivery "+
		"action pending safe4 delivery action active safe4 delivery action completed safe4 delivery]")
}

func TestBodiesAreEncodedAsTheirTypeSays(t *testing.T) {
	t.Parallel()
	const form = "application/x-www-form-urlencoded"
	r := newRig(t, setup{})
	for _, c := range [][3]string{
		{form, `{"charge":"ch_1","amount":1050,"metadata":{"a b":"c&d"},"items":[{"price":"p"},true],"note":null}`,
			"charge=ch_1&amount=1050&metadata[a+b]=c%26d&items[0][price]=p&items[1]=true&note="},
		{"Application/X-WWW-Form-Urlencoded; charset=utf-8", `"a=1&b=2"`, "a=1&b=2"},
		{form, `"{\"a\":1}"`, "a=1"},
		{"", `"{\"a\": 1}"`, `{"a": 1}`},
		{"", `"words"`, `"words"`},
		{"text/plain", `"two\nlines"`, "two\nlines"},
		{"", `null`, ""},
	} {
		to := newTarget(t)
		r.ends(r.send(action.Spec{URL: to.URL, Body: []byte(c[1]), Headers: map[string]string{"content-type": c[0]}}), action.Completed, 1, "")
		equal(t, c[1], to.arrivals()[0].body, c[2])
		equal(t, "Content-Length", to.arrivals()[0].Header.Get("Content-Length"), fmt.Sprint(len(c[2])))
	}
	to := newTarget(t)
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.MapOfN(rapid.String(), rapid.String(), 1, 4).Draw(t, "fields")
		body, _ := json.Marshal(fields)
		r.send(action.Spec{URL: to.URL, Body: body, Headers: map[string]string{"Content-Type": form}, Sync: true})
		got, err := url.ParseQuery(to.arrivals()[to.count()-1].body)
		for name, value := range fields {
			if err != nil || len(got) != len(fields) || got.Get(name) != value {
				t.Fatalf("%s arrived as %v: %v", body, got, err)
			}
		}
	})
}

func TestWaitsDoubleWithJitterUpToAnHour(t *testing.T) {
	t.Parallel()
	for attempts := 1; attempts <= action.MaxRetries; attempts++ {
		least, waits := min(20*time.Second<<min(attempts-1, 20), 48*time.Minute), map[time.Duration]bool{}
		for range 20 {
			wait := action.Backoff(20*time.Second, attempts)
			if waits[wait] = true; wait < least || wait > least+least/4 || wait > time.Hour {
				t.Fatalf("after attempt %d it waits %s", attempts, wait)
			}
		}
		equal(t, "jitter", len(waits) > 1, true)
	}
}

func TestRetryAfterIsRespected(t *testing.T) {
	t.Parallel()
	for value, hours := range map[string]time.Duration{"7200": 2, time.Now().Add(3 * time.Hour).UTC().Format(http.TimeFormat): 3, "99999999999999999999": 24} {
		r, to := newRig(t, setup{}), newTarget(t, answer(429, "Retry-After", value), answer(200))
		a := r.await(r.send(action.Spec{URL: to.URL}).ID, func(a *action.Action) bool { return a.ResponseCode == 429 })
		equal(t, value, a.NextAttemptAt.Sub(a.UpdatedAt).Round(time.Hour), hours*time.Hour)
		r.skip(hours * time.Hour)
		r.ends(a, action.Completed, 2, "")
	}
}

func TestCredentialsAreAddedAndNeverComeBack(t *testing.T) {
	t.Parallel()
	const operators, agents = "operators-secret", "agents-own-secret"
	to := newTarget(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Authorization")+r.Header.Get("X-Api-Key"))
		if r.URL.Path == "/long" {
			_, _ = io.WriteString(w, strings.Repeat(".", action.MaxResponseBytes-50)+operators+strings.Repeat(".", 1<<20))
		}
	})
	r := newRig(t, services(config.Service{Match: to.host(), Agents: []string{"a"}, Headers: map[string]string{"Authorization": "Bearer " + operators}}))
	spec := action.Spec{URL: to.URL, Method: "GET", Sync: true, Headers: map[string]string{"authorization": "none", "x-api-key": agents}}
	equal(t, "echo", r.send(spec).ResponseBody, "Bearer "+strings.Repeat("*", len(operators+agents)))
	equal(t, "sent", fmt.Sprint(to.arrivals()[0].Header["Authorization"]), "[Bearer "+operators+"]")
	equal(t, "another agent's", r.ok(r.Send(ctx, r.b, spec)).ResponseBody, "none"+strings.Repeat("*", len(agents)))

	spec.URL += "/long"
	long := r.send(spec)
	equal(t, "cut", long.ResponseTruncated && len(long.ResponseBody) <= action.MaxResponseBytes && strings.HasSuffix(long.ResponseBody, ".**********"), true)
	equal(t, "in the chain", strings.Contains(fmt.Sprint(r.chain()), "secret"), false)
}

func TestTheGuardAndAllowHostsBindActions(t *testing.T) {
	t.Parallel()
	to := newTarget(t)
	for _, s := range []setup{{Config: config.Config{AllowPrivate: []string{}}}, {hosts: []string{"127.0.0.1:1"}}} {
		r := newRig(t, s)
		a := r.ends(r.send(action.Spec{URL: to.URL, Callback: to.URL}), action.Failed, 1, action.FromFirewall)
		equal(t, "code", a.Error.Code, "DESTINATION_NOT_ALLOWED")
		eventually(t, "two recorded refusals", func() bool {
			return strings.Count(fmt.Sprint(r.chain()), `"reason_code":"DESTINATION_NOT_ALLOWED"`) == 2
		})
	}
	equal(t, "arrivals", to.count(), 0)
}

func TestAPaymentInAnActionIsJudgedAndSentOnce(t *testing.T) {
	t.Parallel()
	var shop x402test.Shop
	wallet := x402test.NewWallet()
	to := newTarget(t, func(w http.ResponseWriter, r *http.Request) {
		switch paid := r.Header.Get("Payment-Signature") != ""; {
		case r.URL.Path == "/free":
		case paid && r.URL.Path == "/busy":
			w.WriteHeader(http.StatusServiceUnavailable)
		case paid && r.URL.Path == "/mute":
			hangUp(w, r)
		default:
			shop.ServeHTTP(w, r)
		}
	})
	r := newRig(t, services(config.Service{Match: to.host(), Idempotent: true}))
	for _, c := range []struct {
		path, atomic string
		end          action.Status
		source       action.Source
		payments     int
	}{
		{"/good", "10000", action.Completed, "", 1},
		{"/free", "10000", action.Completed, "", 0},
		{"/dear", "5000000", action.Failed, action.FromFirewall, 0},
		{"/busy", "10000", action.Failed, action.FromResponse, 1},
		{"/mute", "10000", action.Failed, action.UnknownOutcome, 1},
	} {
		listing := x402test.Listing{PayTo: wallet.Address(), Amount: c.atomic}
		shop.List(c.path, listing)
		name, payment := wallet.Pay(listing)
		a := r.ends(r.send(action.Spec{URL: to.URL + c.path, Method: "GET", Headers: map[string]string{name: payment}}), c.end, 1, c.source)
		arrived := 0
		for _, got := range to.arrivals() {
			arrived += strings.Count(got.Header.Get(name), payment)
		}
		equal(t, c.path, arrived, c.payments)
		equal(t, "refused by the cap", a.Error != nil && a.Error.Code == "AGENT_TRANSACTION_CAP_EXCEEDED", c.path == "/dear")
		equal(t, "in the chain", strings.Contains(fmt.Sprint(r.chain()), payment[100:160]), false)
	}
	budget, err := r.firewall.Budget(ctx, r.a.Agent)
	must(t, err)
	equal(t, "left today", budget.Remaining.Daily.String(), "9.97")
}

func TestASlowTargetHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r, slow := rigOn(t, onDisk(t), setup{}), newTarget(t, stall(release))
	const stuck = action.MaxPerHost + 50
	equal(t, "errors", len(crowd(stuck, func() error { _, err := r.Send(ctx, r.a, action.Spec{URL: slow.URL}); return err })), 0)
	eventually(t, "the slow target to fill", func() bool { return slow.count() >= action.MaxPerHost })
	r.ends(r.send(action.Spec{URL: newTarget(t).URL}), action.Completed, 1, "")
	equal(t, "at once", slow.count(), action.MaxPerHost)
	close(release)
	eventually(t, "the rest", func() bool { return slow.count() == stuck })
}

func TestACallbackTellsOfEachEnd(t *testing.T) {
	t.Parallel()
	to, hook := newTarget(t, answer(200), answer(400)), newTarget(t, hangUp, answer(200))
	s := services(config.Service{Match: hook.host(), Headers: map[string]string{"Authorization": "key"}, Approve: []config.Route{{Method: "POST", Path: "/refunds"}}})
	s.SigningSecret = "s3"
	r := newRig(t, s)
	_, err := r.Send(ctx, r.a, action.Spec{URL: to.URL, Callback: hook.URL + "/Refunds/"})
	refusedWith(t, err, 400, "INVALID_ARGUMENT", "callback names a route")

	for i, end := range []action.Status{action.Completed, action.Failed, action.Cancelled} {
		a := r.send(action.Spec{URL: to.URL, Callback: hook.URL + "/done", Approve: end == action.Cancelled, Headers: map[string]string{"X-Own": "hidden"}})
		if end == action.Cancelled {
			r.ok(r.Cancel(ctx, r.a, a.ID))
		}
		eventually(t, "the callback", func() bool { return hook.count() == i+2 })
		got := hook.arrivals()[i+1]
		var told struct{ ID, Status string }
		must(t, json.Unmarshal([]byte(got.body), &told))
		equal(t, "told", told.ID+told.Status+got.Header.Get("X-SafeFetch-Action-Id"), a.ID+string(end)+a.ID)
		equal(t, "signature", got.Header.Get("X-SafeFetch-Signature"), signature("s3", got.body))
		equal(t, "leaks", got.Header.Get("Authorization") != "" || strings.Contains(got.body, "hidden"), false)
	}
}
