package console_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/console/consoletest"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

// visitor is someone at the console, with a token, a cookie, or neither.
type visitor struct {
	t       testing.TB
	handler http.Handler
	token   string
	cookie  *http.Cookie
}

func withToken(t testing.TB, w *consoletest.World) *visitor {
	return &visitor{t: t, handler: w.Handler(), token: consoletest.OperatorToken}
}

func signIn(t testing.TB, w *consoletest.World) *visitor {
	v := &visitor{t: t, handler: w.Handler()}
	v.cookie, _ = http.ParseSetCookie(v.expect(303, "POST", "/sign-in", "token="+consoletest.OperatorToken).Header().Get("Set-Cookie"))
	return v
}

func (v *visitor) request(method, path, body string, headers ...string) *http.Request {
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d sends
	if v.token != "" {
		request.Header.Set("Authorization", "Bearer "+v.token)
	}
	if v.cookie != nil {
		request.AddCookie(v.cookie)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return request
}

func (v *visitor) expect(status int, method, path, body string, headers ...string) *httptest.ResponseRecorder {
	v.t.Helper()
	answer := httptest.NewRecorder()
	if v.handler.ServeHTTP(answer, v.request(method, path, body, headers...)); answer.Code != status {
		v.t.Fatalf("%s %s %.100s: got %d, want %d: %.400s", method, path, body, answer.Code, status, answer.Body)
	}
	return answer
}

func call[T any](v *visitor, method, path, body string) (answer T) {
	v.t.Helper()
	if err := json.Unmarshal(v.expect(200, method, path, body).Body.Bytes(), &answer); err != nil {
		v.t.Fatal(err)
	}
	return answer
}

func entryCount(v *visitor) int { return call[console.Entries](v, "GET", "/v1/audit", "").Total }

func TestOnlyAnOperatorsTokenOpensARoute(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, `{"agents": [{"name": "a", "token": "token-of-a"}]}`)
	task := call[console.Task](withToken(t, w), "POST", "/v1/tasks", `{"text": "Research"}`)
	handler := w.Handler()
	for _, v := range []*visitor{{t, handler, "", nil}, {t, handler, "token-of-a", nil}, {t, handler, task.Token, nil}, signIn(t, w)} {
		for _, route := range []string{
			"GET /v1/tasks", "POST /v1/tasks", "DELETE /v1/tasks/" + task.ID, "GET /v1/approvals", "POST /v1/approvals/x/approve", "POST /v1/approvals/x/reject",
			"POST /v1/freeze", "POST /v1/unfreeze", "GET /v1/spend", "GET /v1/payments", "GET /v1/payments/export", "GET /v1/budgets", "GET /v1/actions",
			"GET /v1/audit", "GET /v1/audit/export", "GET /v1/audit/checkpoint", "POST /v1/audit/reindex", "GET /v1/settings", "GET /v1/backup", "GET /metrics",
		} {
			method, path, _ := strings.Cut(route, " ")
			v.expect(401, method, path, "{}")
		}
		if v.cookie == nil {
			v.expect(401, "POST", "/sign-in", "token="+v.token)
			for _, page := range []string{"/", "/approvals/x", "/download/audit", "/download/payments"} {
				v.expect(303, "GET", page, "")
			}
		}
	}
}

func TestInputThatCouldMeanEverythingIsRefused(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, company)
	v := withToken(t, w)
	for request, named := range map[string]string{
		`POST /v1/freeze {"agnet": "travel"}`: "agnet", `POST /v1/freeze {"Agent": "travel"}`: "Agent", `POST /v1/freeze {"agent": ""}`: "agent",
		`POST /v1/freeze {"agent": " "}`: "agent", `POST /v1/freeze {"agent": null}`: "agent", `POST /v1/freeze null`: "object", `POST /v1/freeze `: "object",
		`POST /v1/freeze?agent=travel {}`: "query", `POST /v1/unfreeze {"task": ""}`: "task", `POST /v1/freeze {"agent": "travel", "task": "offsite"}`: "one of",
		`POST /v1/tasks {"text": "x"}`: "agent is needed", `POST /v1/tasks {"agent": "travel", "text": "x", "budjet": "1"}`: "budjet",
		`POST /v1/tasks {"agent": "travel", "text": "x", "budget": null}`: "budget", `POST /v1/tasks {"agent": "travel", "text": "x", "budget": "1,000"}`: "ambiguous",
		`POST /v1/tasks {"agent": "travel", "text": "x", "budget": "1", "budget": "9"}`: "duplicate", `POST /v1/tasks {"agent": "travel", "text": "x", "ttl": 60}`: "ttl",
		`POST /v1/tasks {"agent": "travel", "text": "x", "ttl": "0s"}`: "ttl", `POST /v1/tasks {"agent": "travel", "text": "x", "categories": []}`: "categories",
		`GET /v1/spend?agnet=travel `: "agnet", `GET /v1/spend?by=week `: "by", `GET /v1/payments?since=yesterday `: "since", `GET /v1/audit?after=-1 `: "after",
		`GET /v1/budgets?agent=travel `: "query", `GET /v1/freeze?agent=travel `: "query", `GET /v1/audit/export?after=5 `: "query", `GET /v1/backup?since=7d `: "query",
	} {
		parts := strings.SplitN(request, " ", 3)
		if answer := v.expect(400, parts[0], parts[1], parts[2]).Body.String(); !strings.Contains(answer, named) {
			t.Errorf("the answer to %s does not say %q: %s", request, named, answer)
		}
	}
	v.expect(413, "POST", "/v1/tasks", strings.Repeat(" ", 1<<20))
	v.expect(404, "POST", "/v1/freeze", `{"agent": "travle"}`)
	if count := entryCount(v); count != 0 {
		t.Errorf("%d changes were made", count)
	}
}

func TestTasksAreIssuedListedAndRevoked(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, company)
	v := withToken(t, w)
	issue := func(members string) console.Task {
		return call[console.Task](v, "POST", "/v1/tasks", "\ufeff"+`{"agent": "support", "text": "Track parcels", `+members+"}\r\n")
	}
	brief, revoked, lasting, penniless := issue(`"ttl": "1m"`), issue(`"id": "gone"`), issue(`"ttl": "7d", "budget": 2.5`), issue(`"budget": "0"`)
	w.Pad(1500)
	if issued := call[console.Entries](v, "GET", "/v1/audit?kind=TASK_ISSUED", "").Total; issued != 4 {
		t.Errorf("%d tasks were issued", issued)
	}
	call[console.Task](v, "DELETE", "/v1/tasks/gone", "")
	v.expect(409, "POST", "/v1/tasks", `{"agent": "travel", "text": "x", "id": "gone"}`)
	v.expect(409, "DELETE", "/v1/tasks/tickets", "")
	w.Pass(time.Minute)
	for task, want := range map[*console.Task]decision.Code{&lasting: decision.TaskPurchaseMatch, &penniless: decision.TaskBudgetExceeded, &brief: decision.TaskExpired} {
		if made := w.Buy(w.Firewall.Authenticate(config.HashToken(task.Token)), "https://track.example.net/parcels", "Track parcels", 0.5); made.ReasonCode != want {
			t.Errorf("got %s, want %s", made.ReasonCode, want)
		}
	}
	for status, want := range map[string][]string{"active": {"tickets", penniless.ID, lasting.ID}, "expired": {brief.ID}, "revoked": {revoked.ID}} {
		var ids []string
		for next := "0"; next != ""; {
			page := call[console.Tasks](v, "GET", "/v1/tasks?agent=support&limit=1&status="+status+"&before="+next, "")
			for _, task := range page.Data {
				if ids = append(ids, task.ID); task.Token != "" || task.Status != status || page.Total != len(want) {
					t.Errorf("%+v among %d that are %s", task, page.Total, status)
				}
			}
			next = page.Next
		}
		if !slices.Equal(ids, want) {
			t.Errorf("%s: got %v, want %v", status, ids, want)
		}
	}
	if shown := call[console.Task](v, "GET", "/v1/tasks/"+lasting.ID, ""); shown.Spent.String() != "0.50" || shown.CreatedBy != "ops" {
		t.Errorf("%+v", shown)
	}
}

func TestApprovalsAreListedAndAnsweredOnce(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, company)
	v := withToken(t, w)
	var ids []string
	for i := range 3 {
		w.Pass(time.Second)
		ids = append(ids, w.Buy(w.Agent("researcher"), fmt.Sprint("https://data.example.com/prices?page=", i), "Competitor pricing", 3).ApprovalID)
	}
	if body := v.expect(200, "GET", "/v1/approvals", "").Body.String(); strings.Contains(body, `"binding"`) || strings.Contains(body, `"seller"`) {
		t.Errorf("internal hashes are shown: %s", body)
	}
	v.expect(400, "POST", "/v1/approvals/"+ids[0]+"/approve", `{"scope": "always"}`)
	v.expect(200, "POST", "/v1/approvals/"+ids[0]+"/approve", "")
	v.expect(409, "POST", "/v1/approvals/"+ids[0]+"/reject", "")
	expect := func(query string, total int, want ...string) {
		t.Helper()
		list := call[console.Approvals](v, "GET", "/v1/approvals?"+query, "")
		var got []string
		for _, held := range list.Data {
			got = append(got, held.ID)
		}
		if list.Total != total || !slices.Equal(got, want) {
			t.Errorf("%q: got %v of %d, want %v of %d", query, got, list.Total, want, total)
		}
	}
	expect("task_id=q4-deck", 2, ids[1], ids[2])
	expect("after="+ids[1], 2, ids[2])
	expect("task_id=offsite", 0)
	expect("status=all&limit=2", 3, ids[2], ids[1])
	expect("status=approved", 1, ids[0])
	w.Pass(25 * time.Hour)
	expect("", 0)
	expect("status=expired&after="+ids[1], 3, ids[0])
}

func TestPaymentsExportHasStatesAndNoFormula(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, company)
	released := w.Sign(w.Agent("travel"), "https://fares.example.org/a", `=HYPERLINK("x","y")`, 1).Send(false)
	w.Pass(ledger.Day)
	settled := w.Buy(w.Agent("travel"), "https://fares.example.org/b", "\t@Flight fares", 0.5)
	w.Conclude(released, ledger.Released, "0")
	for query, want := range map[string]string{
		"":                 `released|1.00|1.00|'=HYPERLINK("x","y")|;settled|0.50|0.00|'@Flight fares|0x` + settled.Audit.Hash + ";",
		"state=released":   `released|1.00|1.00|'=HYPERLINK("x","y")|;`,
		"until=2027-03-01": `released|1.00|1.00|'=HYPERLINK("x","y")|;`,
		"since=2027-03-03": "",
	} {
		rows, err := csv.NewReader(withToken(t, w).expect(200, "GET", "/v1/payments/export?"+query, "").Body).ReadAll()
		w.Must(err)
		got := ""
		for _, row := range rows[1:] {
			cell := func(name string) string { return strings.Replace(row[slices.Index(rows[0], name)], "' ", "'", 1) }
			got += strings.Join([]string{cell("state"), cell("charged"), cell("returned"), cell("description"), cell("transaction")}, "|") + ";"
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
		if lines := withToken(t, w).expect(200, "GET", "/v1/payments/export?format=jsonl&"+query, "").Body.String(); strings.Count(lines, "}\n") != len(rows)-1 {
			t.Errorf("%q: got %s for %d rows", query, lines, len(rows)-1)
		}
	}
}

func TestAnExportThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, company)
	w.Pad(1024)
	w.Must(w.Index.CatchUp(t.Context()))
	var keys []string
	w.Read(func(chain *report.Reader) error {
		return chain.Scan("report/", "", func(key string, _ []byte) error {
			keys = append(keys, key)
			return nil
		})
	})
	storetest.Update(t, w.Books.Store, func(tx *store.Tx) error {
		tx.Save(keys[0], store.Raw("damaged"))
		return nil
	})
	if answer := withToken(t, w).expect(503, "GET", "/v1/payments/export", "").Body.String(); !strings.Contains(answer, "safe4 audit reindex") {
		t.Errorf("got %s", answer)
	}
}
