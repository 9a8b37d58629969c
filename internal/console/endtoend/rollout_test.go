// Package endtoend_test runs the operator's side of a real safe4.
package endtoend_test

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/console/browsertest"
	"github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

func TestMain(m *testing.M) { safe4test.Main(m) }

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func issue(t *testing.T, server *safe4test.Server, flags ...string) (task console.Task) {
	t.Helper()
	printed := server.MustRun(append([]string{"task", "issue", "--json", "--text", safe4test.TaskText}, flags...)...)
	safe4test.Must(t, json.Unmarshal([]byte(printed), &task))
	return task
}

func TestFromAnEmptyFolderToAnExport(t *testing.T) {
	t.Parallel()
	browser, seller := browsertest.Start(t), safe4test.NewTLSSeller(t)
	prices, report := seller.Sell("/prices", safe4test.OnTask, "0.25"), seller.Sell("/report", safe4test.OnTask, "0.75")
	card := seller.Sell("/card", "="+safe4test.OffTask+"\x1b[2J\u009b2J", "0.10")
	enforcing := safe4test.Config{Limits: "approve_above 0.50"}.String()

	// Issue, and observe.
	server := safe4test.Start(t, safe4test.Config{Agent: "mode observe", Limits: "approve_above 0.50"}.String())
	task := issue(t, server, "--budget", "2", "--ttl", "1h")
	agent := server.Agent(t, safe4test.Egress, task.Token)
	agent.Buy(prices).Expect(200, "TASK_PURCHASE_MATCH")
	agent.Buy(card).Expect(200, "MATCH_NOT_ENFORCED")
	expectText(t, server.MustRun("audit", "tail", "--follow=false", "--result", "observed"), "would be PURCHASE_PURPOSE_MISMATCH $0.10")

	// Replay, and enforce.
	server.Configure(enforcing)
	if changes := server.MustRun("replay", "--config", server.ConfigFile, "--json"); strings.Count(changes, `"now":{"decision":"DENY","reason_code":"PURCHASE_PURPOSE_MISMATCH"}`) != 1 {
		t.Errorf("the replay gave: %s", changes)
	}
	server.Reload(enforcing)
	agent.Client.CloseIdleConnections()
	agent.Buy(card).Expect(403, "PURCHASE_PURPOSE_MISMATCH")

	// Hold, and approve on a phone, by the link of a notification.
	held := agent.Buy(report).Expect(403, "APPROVAL_REQUIRED").Decision()
	expectText(t, server.MustRun("approvals"), held.ApprovalID+" pending researcher $0.75 APPROVAL_REQUIRED")
	browser.Phone()
	browser.SignIn(server.URL("console")+"/approvals/"+held.ApprovalID, safe4test.OperatorToken)
	browser.Expect("$0.75", safe4test.OnTask)
	browser.Follow("[value=once]")
	browser.Expect("Approved once by ops")
	agent.Buy(report).Expect(200, "APPROVED")
	browser.Expect("It has been used")

	// The counters have run on over the reload, and each decision has its line.
	expectText(t, server.Console(t, "GET", "/metrics", "").Body,
		`safe4_decisions_total{agent="researcher",reason_code="PURCHASE_PURPOSE_MISMATCH",result="observed",stage="payment"} 1`,
		`safe4_decisions_total{agent="researcher",reason_code="APPROVAL_REQUIRED",result="held",stage="challenge"} 1`,
		`safe4_spend_dollars_total{agent="researcher"} 1.1`, `safe4_budget_spent_dollars{agent="researcher",budget="agent"} 1.1`, "safe4_store_up 1")
	if log := server.Log(); strings.Count(log, `"logger":"safe4.decisions"`) != 5 || strings.Contains(log, task.Token) || strings.Contains(log, safe4test.OperatorToken) {
		t.Errorf("the log is: %s", log)
	}

	// Freeze, across a crash.
	expectText(t, server.MustRun("freeze", "--task", task.ID), "the task "+task.ID)
	server.Kill()
	server.Restart()
	agent.Client.CloseIdleConnections()
	agent.Buy(prices).Expect(403, "FROZEN")
	browser.Open(server.URL("console"))
	browser.Expect("Frozen: the task "+task.ID, "$1.10")
	if paid := len(seller.Payments("/prices")) + len(seller.Payments("/card")) + len(seller.Payments("/report")); paid != 3 {
		t.Errorf("the seller was paid %d times", paid)
	}

	// Export, from the server and from its stopped store alike.
	chain := server.MustRun("audit", "export")
	expectText(t, chain, `"by":"ops","via":"console"`, `"kind":"task_issued"`, `"kind":"freeze"`)
	expectText(t, server.MustRun("audit", "verify", server.WriteFile("audit.jsonl", chain)), "OK")
	commands := [][]string{{"payments", "--format", "csv"}, {"spend", "--by", "task"}, {"payments"}, {"payments", "--json"}, {"freeze", "list"}, {"approvals", "--status", "all"}}
	var printed []string
	for _, command := range commands {
		printed = append(printed, server.MustRun(command...))
	}
	server.Stop()
	for i, command := range commands {
		if stopped := server.MustRun(append(command, "--data", server.Data)...); stopped != printed[i] || strings.ContainsAny(stopped, "\x1b\u009b") {
			t.Errorf("%v printed:\n%q\nand when stopped:\n%q", command, printed[i], stopped)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(printed[0])).ReadAll()
	if err != nil || len(rows) != 4 {
		t.Fatalf("%v in the CSV: %s", err, printed[0])
	}
	expectText(t, strings.Join(rows[2], " "), "settled 0.10", "'=Gift card", "PURCHASE_PURPOSE_MISMATCH")
	expectText(t, printed[1], task.ID+" 3 $1.10 $0.00 $1.10")
}

func TestRevokingAndExpiryReachIntoAnOpenTunnel(t *testing.T) {
	t.Parallel()
	seller := safe4test.NewTLSSeller(t)
	free := seller.Handle("/free", func(http.ResponseWriter, *http.Request) {})
	server := safe4test.Start(t, safe4test.Config{}.String())
	task := issue(t, server)
	agent := server.Agent(t, safe4test.EgressH2, task.Token)
	agent.Get(free).Expect(200, "")
	server.Call(t, "console", task.Token, "GET", "/v1/tasks", "").Expect(401, "UNAUTHORIZED")
	expectText(t, server.MustRun("task", "revoke", task.ID), "status revoked")
	if answer := agent.Get(free); answer.Status != http.StatusProxyAuthRequired || len(seller.Requests("/free")) != 1 {
		t.Errorf("the tunnel answered %d", answer.Status)
	}
	brief := server.Agent(t, safe4test.EgressH2, issue(t, server, "--ttl", "1s").Token)
	safe4test.Eventually(t, "the task to end", func() bool { return brief.Get(free).Code() == "TASK_EXPIRED" })

	for _, args := range [][]string{{"freeze", "--agent", ""}, {"freeze", safe4test.AgentName}, {"task", "issue", "--text", "x", "--budget", ""}} {
		if result := server.Run(args...); result.Code == 0 {
			t.Errorf("%q was taken: %s", args, result.Stdout)
		}
	}
}

func TestRevokingAndExpiryCloseATunnelThatIsNotInspected(t *testing.T) {
	t.Parallel()
	seller := safe4test.NewTLSSeller(t)
	stream := seller.Handle("/stream", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	server := safe4test.Start(t, safe4test.Config{Egress: "tunnel " + seller.Host}.String())
	// This gives nil if the tunnel is refused.
	open := func(task console.Task) (ended chan error) {
		client := server.Client(safe4test.Egress, task.Token)
		client.Timeout, client.Transport.(*http.Transport).TLSClientConfig.RootCAs = 0, safe4test.SellerRoots()
		if answer, err := client.Do(safe4test.NewRequest(http.MethodGet, stream, "").WithContext(t.Context())); err == nil { //nolint:bodyclose // its reader closes it
			ended = make(chan error, 1)
			go func() {
				_, _ = io.Copy(io.Discard, answer.Body)
				ended <- answer.Body.Close()
			}()
		}
		return ended
	}
	task := issue(t, server)
	ended := open(task)
	if ended == nil {
		t.Fatal("the tunnel did not open")
	}
	server.MustRun("task", "revoke", task.ID)
	_ = safe4test.Receive(t, "the end of the revoked task's tunnel", ended)
	// On a slow machine, the task may end before its tunnel opens.
	safe4test.Eventually(t, "a brief task's tunnel", func() bool {
		ended = open(issue(t, server, "--ttl", "3s"))
		return ended != nil
	})
	_ = safe4test.Receive(t, "the end of the expired task's tunnel", ended)
}

func TestTwoReplicasOnPostgreSQLShowOneState(t *testing.T) {
	t.Parallel()
	seller := safe4test.NewSeller(t)
	prices := seller.Sell("/prices", safe4test.OnTask, "0.25")
	config := safe4test.Config{Safe4: "store postgres " + postgrestest.Database(t)}.String()
	one, other := safe4test.Start(t, config), safe4test.Start(t, config)
	task := issue(t, one, "--budget", "2")
	agent := other.Agent(t, safe4test.Egress, task.Token)
	agent.Buy(prices).Expect(200, "TASK_PURCHASE_MATCH")
	expectText(t, one.MustRun("spend", "--by", "task"), task.ID+" 1 $0.25")
	one.MustRun("freeze", "--task", task.ID)
	agent.Buy(prices).Expect(403, "FROZEN")
	expectText(t, one.MustRun("audit", "tail", "--follow=false", "--result", "refused"), "FROZEN $0.25")
	other.MustRun("unfreeze", "--task", task.ID)
	one.MustRun("task", "revoke", task.ID)
	if answer := agent.Buy(prices); answer.Status == http.StatusOK || len(seller.Payments("/prices")) != 1 {
		t.Errorf("a revoked task got %d", answer.Status)
	}
}

func TestTailFollowsTheChainOverARestart(t *testing.T) {
	t.Parallel()
	server := safe4test.Start(t, safe4test.Config{}.String())
	server.Console(t, "POST", "/v1/freeze", "{}").Expect(200, "")
	tail := server.Command("audit", "tail", "--json")
	out, err := tail.StdoutPipe()
	safe4test.Must(t, err)
	safe4test.Must(t, tail.Start())
	defer func() { _, _ = tail.Process.Kill(), tail.Wait() }()
	lines := bufio.NewScanner(out)
	expect := func(sequence int, kind string) {
		t.Helper()
		lines.Scan()
		expectText(t, lines.Text(), fmt.Sprintf(`{"sequence_number":%d,`, sequence), `"kind":"`+kind+`"`)
	}
	expect(1, "freeze")
	server.Restart()
	server.Console(t, "POST", "/v1/unfreeze", "{}").Expect(200, "")
	expect(2, "unfreeze")
}

func TestAHeldActionIsApprovedInTheBrowserAndWaitsOutAFreeze(t *testing.T) {
	t.Parallel()
	browser, target := browsertest.Start(t), safe4test.NewSeller(t)
	refunds := target.Handle("/refunds", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"refunded":"<i>yes</i>"}`)) })
	server := safe4test.Start(t, safe4test.Config{API: true}.String())
	var action struct{ ID string }
	server.Call(t, "api", safe4test.AgentToken, "POST", "/v1/actions", `{"url": "`+refunds+`", "body": {"charge": "ch_1"}, "approve": true}`).JSON(&action)
	server.Console(t, "POST", "/v1/freeze", "{}").Expect(200, "")
	browser.SignIn(server.URL("console")+"/actions", safe4test.OperatorToken)
	browser.Follow("#actions a")
	browser.Follow("#action .primary")
	browser.Expect("A POST request", `"charge": "ch_1"`)
	browser.Follow("[value=once]")
	browser.Open(server.URL("console") + "/actions/" + action.ID)
	browser.Expect("Pending", "Frozen: everything")
	if sent := len(target.Requests("/refunds")); sent != 0 {
		t.Errorf("it was sent %d times while frozen", sent)
	}
	server.MustRun("unfreeze")
	browser.Expect("Completed", "<i>yes</i>")
}

func TestTheLastPageOfActionsHasNoNext(t *testing.T) {
	t.Parallel()
	server, target := safe4test.Start(t, safe4test.Config{API: true}.String()), safe4test.NewSeller(t).Handle("/hook", http.NotFound)
	for range 4 {
		server.Call(t, "api", safe4test.AgentToken, "POST", "/v1/actions", `{"url": "`+target+`", "approve": true}`).Expect(201, "")
	}
	var first, last console.Actions
	server.Console(t, "GET", "/v1/actions?limit=2", "").JSON(&first)
	server.Console(t, "GET", "/v1/actions?limit=2&before="+first.Next, "").JSON(&last)
	if len(last.Data) != 2 || last.Data[0].ID == first.Data[0].ID || last.Next != "" {
		t.Errorf("got %+v, and then %+v", first, last)
	}
}

func TestADeeplyNestedBodyMakesNoHugePage(t *testing.T) {
	t.Parallel()
	server, target := safe4test.Start(t, safe4test.Config{API: true}.String()), safe4test.NewSeller(t).Handle("/hook", http.NotFound)
	var action struct{ ID string }
	body := `{"a":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + "}"
	server.Call(t, "api", safe4test.AgentToken, "POST", "/v1/actions", `{"url": "`+target+`", "approve": true, "body": `+body+"}").Expect(201, "").JSON(&action)
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Transport: &http.Transport{}, Jar: jar}
	safe4test.Do(t, browser, safe4test.NewRequest("POST", server.URL("console")+"/sign-in", "token="+safe4test.OperatorToken, "Content-Type", "application/x-www-form-urlencoded"))
	for _, path := range []string{"/approvals/", "/actions/"} {
		page := safe4test.Do(t, browser, safe4test.NewRequest("GET", server.URL("console")+path+action.ID, "")).Body
		if strings.Count(page, "[") < 2000 || len(page) > 50_000 {
			t.Errorf("%s has %d bytes: %.200s", path, len(page), page)
		}
	}
}
