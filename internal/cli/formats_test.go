package cli_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/ledger"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

var makeFixture = flag.Bool("make-fixture", false, "write testdata/format-N.zip, if today's format has none")

// century keeps a fixture's task and approvals open.
const century = "876000h"

func fixtureConfig(more string) string {
	return s4.Config{API: true, Task: "budget 0.60", Limits: "approve_above 0.50",
		Safe4: "approval_expiry " + century + "\n" + s4.AgentBlock("stopped", "", "") + more}.String()
}

func fixturePath(format int) string { return fmt.Sprintf("testdata/format-%d.zip", format) }

func TestMakeFixture(t *testing.T) {
	if !*makeFixture {
		t.Skip("testdata/README.md says when to run this")
	}
	seller, server := s4.NewSeller(t), s4.Start(t, fixtureConfig(""))
	var task console.Task
	server.Console(t, http.MethodPost, "/v1/tasks", fmt.Sprintf(`{"id":"issued","agent":%q,"text":%q,"budget":"1","ttl":%q}`, s4.AgentName, s4.TaskText, century)).JSON(&task)
	url, issued := seller.Sell("/prices", s4.OnTask, "0.25"), server.Agent(t, s4.Egress, task.Token)
	issued.Buy(seller.Sell("/dear", s4.OnTask, "0.75")).Expect(http.StatusForbidden, "APPROVAL_REQUIRED")
	for _, token := range []string{s4.AgentToken, s4.AgentToken, task.Token, task.Token, task.Token} {
		server.Agent(t, s4.Egress, token).Buy(url).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")
	}
	target := seller.Handle("/refunds", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "refunded") })
	for _, how := range []string{`"sync":true,"dedupe":"done"`, `"approve":true`} {
		server.Call(t, "api", s4.AgentToken, http.MethodPost, "/v1/actions", fmt.Sprintf(`{"url":%q,"body":{"order":4821},%s}`, target, how)).Expect(http.StatusCreated, "")
	}
	server.Console(t, http.MethodPost, "/v1/freeze", `{"agent":"stopped"}`).Expect(http.StatusOK, "")
	server.WriteFile("fixture/task-token", task.Token)
	server.WriteFile("fixture/chain.jsonl", strings.Join(linesOf(t, server), "\n"))
	server.Stop()
	server.MustRun("backup", "fixture/backup", "--data", server.Data)
	folder := filepath.Join(server.Dir, "fixture")
	s4.Must(t, os.Mkdir(filepath.Join(folder, "data"), 0o700))
	for _, name := range []string{"store", "checkpoint"} { // and no key
		s4.Must(t, os.Rename(filepath.Join(server.Data, name), filepath.Join(folder, "data", name)))
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	s4.Must(t, errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close()))
	file, err := os.OpenFile(fixturePath(store.Format), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	s4.Must(t, err)
	_, err = packed.WriteTo(file)
	s4.Must(t, errors.Join(err, file.Close()))
}

// unpack puts a fixture into the server's folder, and returns a reader of its files.
func unpack(t *testing.T, format int, server *s4.Server) (read func(name string) string) {
	archive, err := zip.OpenReader(fixturePath(format))
	s4.Must(t, err)
	s4.Must(t, errors.Join(os.CopyFS(filepath.Join(server.Dir, "fixture"), archive), archive.Close()))
	return func(name string) string {
		content, err := os.ReadFile(filepath.Join(server.Dir, "fixture", name))
		s4.Must(t, err)
		return string(content)
	}
}

func TestAStoreOfEachFormatStillOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		for name, storage := range map[string]func(*testing.T) string{
			"folder":             func(*testing.T) string { return "data fixture/data" },
			"backup on Badger":   func(*testing.T) string { return "" },
			"backup on Postgres": func(t *testing.T) string { return "store postgres " + postgrestest.Database(t) },
		} {
			t.Run(fmt.Sprint(format, " ", name), func(t *testing.T) {
				t.Parallel()
				server := s4.New(t, fixtureConfig(storage(t)))
				read := unpack(t, format, server)
				if name == "folder" {
					server.Data = filepath.Join(server.Dir, "fixture", "data")
				} else {
					server.MustRun("restore", "fixture/backup", "--config", server.ConfigFile)
				}
				server.Restart()
				if strings.Join(linesOf(t, server), "\n") != read("chain.jsonl") {
					t.Error("the chain has changed")
				}
				expectFixtureAtWork(t, server, read("task-token"))
			})
		}
	}
}

func expectFixtureAtWork(t *testing.T, server *s4.Server, taskToken string) {
	expectAll(t, server.MustRun("spend"), "1.25")
	if payments := server.MustRun("payments"); strings.Count(payments, "settled") != 5 {
		t.Errorf("want five settled payments:\n%s", payments)
	}
	var held console.Approvals
	if server.Console(t, http.MethodGet, "/v1/approvals", "").JSON(&held); len(held.Data) != 2 {
		t.Fatalf("want a held purchase and a held action: %+v", held)
	}
	actions := func() string {
		return server.Call(t, "api", s4.AgentToken, http.MethodGet, "/v1/actions", "").Body
	}
	expectAll(t, actions(), `"awaiting_approval"`, `"completed"`, "refunded")
	for _, one := range held.Data { // a yes would send the action to a port that is no longer the test's
		server.MustRun("approvals", "reject", one.ID)
	}
	if strings.Contains(actions(), `"awaiting_approval"`) {
		t.Error("the action does not follow its approval")
	}
	url, issued := s4.NewSeller(t).Sell("/prices", s4.OnTask, "0.25"), server.Agent(t, s4.Egress, taskToken)
	server.Agent(t, s4.Egress, s4.TokenOf("stopped")).Buy(url).Expect(http.StatusForbidden, "FROZEN")
	server.Agent(t, s4.Egress, s4.AgentToken).Buy(url).Expect(http.StatusForbidden, "TASK_BUDGET_EXCEEDED")
	issued.Buy(url).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")
	issued.Buy(url).Expect(http.StatusForbidden, "TASK_BUDGET_EXCEEDED")
	server.Entries(t) // verifies the chain that has grown
}

// A server would move the daily window to today, so this asks the ledger about the fixture's own day.
func TestAStoreOfEachFormatStillCountsItsDay(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		server := s4.New(t, "")
		var first struct{ Time time.Time }
		line, _, _ := strings.Cut(unpack(t, format, server)("chain.jsonl"), "\n")
		s4.Must(t, json.Unmarshal([]byte(line), &first))
		books, err := datadir.Dir(filepath.Join(server.Dir, "fixture", "data")).OpenStopped(t.Context(), slog.New(slog.DiscardHandler))
		s4.Must(t, err)
		var spent decision.Ledger
		s4.Must(t, errors.Join(books.Store.Peek(t.Context(), func(tx *store.Tx) (err error) {
			spent, err = ledger.Spent(tx, ledger.Account{Agent: s4.AgentName, Task: "issued"}, first.Time.Add(time.Hour))
			return err
		}), books.Close()))
		if all := decision.MustMoney("1.25"); spent.AgentDaily != all || spent.DeploymentDaily != all || spent.Task != decision.MustMoney("0.75") {
			t.Errorf("format %d counts %+v", format, spent)
		}
	}
}
