package caddymodule_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

// shownAction is an action as a client reads it.
type shownAction struct {
	ID, Status   string
	Attempts     int
	ResponseCode int    `json:"response_code"`
	ResponseBody string `json:"response_body"`
	Error        struct{ Source, Code string }
}

func (a shownAction) outcome() string {
	return strings.TrimSpace(fmt.Sprintln(a.Status, a.Attempts, a.ResponseCode, a.Error.Source))
}

func (a shownAction) ended() bool {
	return a.Status == "completed" || a.Status == "failed" || a.Status == "cancelled"
}

// actionAPI calls the action routes as the standard agent.
type actionAPI struct {
	*s4.Server
	t *testing.T
}

func startActions(t *testing.T, config s4.Config, options ...s4.Option) actionAPI {
	config.API = true
	return actionAPI{s4.Start(t, config.String(), options...), t}
}

func (c actionAPI) call(method, path, body string) s4.Answer {
	c.t.Helper()
	return c.Call(c.t, "api", s4.AgentToken, method, "/v1/actions"+path, body)
}

func (c actionAPI) send(url, more string) (a shownAction) {
	c.t.Helper()
	c.call("POST", "", fmt.Sprintf(`{"url":%q%s}`, url, more)).Expect(201, "").JSON(&a)
	return a
}

func (c actionAPI) get(id string) (a shownAction) {
	c.t.Helper()
	c.call("GET", "/"+id, "").Expect(200, "").JSON(&a)
	return a
}

func (c actionAPI) expectEnd(id, outcome string) (a shownAction) {
	c.t.Helper()
	s4.Eventually(c.t, "the end of "+id, func() bool { a = c.get(id); return a.ended() })
	expectEqual(c.t, "outcome", a.outcome(), outcome)
	return a
}

// stallOnce keeps a path's first request waiting until the channel is closed.
func stallOnce(seller *s4.Seller, path string, until <-chan struct{}) string {
	var seen atomic.Bool
	return seller.Handle(path, func(_ http.ResponseWriter, r *http.Request) {
		if !seen.Swap(true) {
			select {
			case <-until:
			case <-r.Context().Done():
			}
		}
	})
}

func succeed(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }

func awaitRequest(t *testing.T, seller *s4.Seller, path string) {
	t.Helper()
	s4.Eventually(t, "a request for "+path, func() bool { return len(seller.Requests(path)) > 0 })
}

func TestARefundWaitsForAnOperatorWhoIsNotified(t *testing.T) {
	t.Parallel()
	stripe, slack, notices := s4.NewTLSSeller(t), s4.NewSeller(t), make(chan string, 10)
	webhook := slack.Handle("/hook-secret", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notices <- string(body)
	})
	c := startActions(t, s4.Config{Safe4: "notify {env.HOOK}\n" + s4.Block("actions", "signing_secret {env.SIGNING}", "approvers operators") +
		s4.Block("service "+stripe.Host, `header Authorization "Bearer {env.KEY}"`, "approve POST /v1/refunds*")},
		s4.WithEnv("HOOK="+webhook, "KEY=stripe-secret", "SIGNING=signing-secret"))

	refund := fmt.Sprintf(`{"url":%q,"body":{"amount":1050},"headers":{"Content-Type":"application/x-www-form-urlencoded","X-Own":"own-secret"}}`,
		stripe.Handle("/v1/refunds", succeed))
	var a, again shownAction
	for _, into := range []*shownAction{&a, &again} {
		request := s4.NewRequest("POST", c.URL("api")+"/v1/actions", refund, "Authorization", "Bearer "+s4.AgentToken, "Idempotency-Key", "order-7")
		s4.Do(t, s4.Direct, request).Expect(201, "").JSON(into)
	}
	expectEqual(t, "the same key", again.ID+again.Status, a.ID+"awaiting_approval")
	expectText(t, s4.Receive(t, "the notice", notices), c.URL("console")+"/approvals/"+a.ID)
	c.call("POST", "/"+a.ID+"/approve", "").Expect(403, "OPERATOR_REQUIRED")
	c.call("POST", "/"+a.ID+"/retry", "").Expect(409, "INVALID_STATE")
	c.call("POST", "", `{"url":"`+stripe.URL+`","sync":true,"approve":true}`).Expect(400, "")
	c.call("POST", "/"+c.send(slack.URL, `,"approve":true`).ID+"/approve", "").Expect(403, "OPERATOR_REQUIRED")

	expectText(t, c.Log(), "safe4 approvals approve "+a.ID)
	c.MustRun("approvals", "approve", a.ID)
	expectEqual(t, "the body", c.expectEnd(a.ID, "completed 1 200").ResponseBody, "amount=1050")
	arrived := stripe.Requests("/v1/refunds")
	expectEqual(t, "arrivals", len(arrived), 1)
	expectText(t, fmt.Sprint(arrived[0].Header), "Bearer stripe-secret", "own-secret", "sha256=")
	expectNoText(t, fmt.Sprint(c.Entries(t), c.Log(), c.call("GET", "", "").Body, c.Console(t, "GET", "/v1/approvals?status=all", "").Body), "-secret")

	own := c.send(c.URL("console")+"/v1/freeze", `,"sync":true`)
	expectEqual(t, "safe4's own console", own.Error.Code, "DESTINATION_NOT_ALLOWED")
}

func TestKillInEachStateLosesAndRepeatsNoAction(t *testing.T) {
	t.Parallel()
	target := s4.NewSeller(t)
	c := startActions(t, s4.Config{Safe4: s4.Block("service "+target.Host+"/idempotent", "idempotent") + s4.Block("actions", "timeout 1h")})
	at := func(path string) string { return target.Handle(path, succeed) }
	completed := c.send(at("/completed"), `,"sync":true,"dedupe":"once"`)
	failed := c.send(target.URL+"/failed", `,"sync":true`)
	held, cancelled := c.send(at("/held"), `,"approve":true`), c.send(at("/cancelled"), `,"approve":true`)
	c.call("POST", "/"+cancelled.ID+"/cancel", "").Expect(200, "")
	active, idempotent := c.send(stallOnce(target, "/active", nil), ""), c.send(stallOnce(target, "/idempotent", nil), "")
	awaitRequest(t, target, "/active")
	awaitRequest(t, target, "/idempotent")
	c.Console(t, "POST", "/v1/freeze", "{}").Expect(200, "")
	pending, approved := c.send(at("/pending"), ""), c.send(at("/approved"), `,"approve":true`)
	c.call("POST", "/"+approved.ID+"/approve", "").Expect(200, "")

	c.Kill()
	c.Restart()
	c.Console(t, "POST", "/v1/unfreeze", "{}").Expect(200, "")
	expectEqual(t, "dedupe", c.send(at("/completed"), `,"dedupe":"once"`).ID, completed.ID)
	c.call("POST", "/"+held.ID+"/approve", "").Expect(200, "")
	for path, want := range map[string]struct{ id, outcome string }{
		"/completed": {completed.ID, "completed 1 200"}, "/failed": {failed.ID, "failed 1 404 response"}, "/cancelled": {cancelled.ID, "cancelled 0 0"},
		"/held": {held.ID, "completed 1 200"}, "/pending": {pending.ID, "completed 1 200"}, "/approved": {approved.ID, "completed 1 200"},
		"/active": {active.ID, "failed 1 0 unknown_outcome"}, "/idempotent": {idempotent.ID, "completed 2 200"},
	} {
		a := c.expectEnd(want.id, want.outcome)
		expectEqual(t, path, len(target.Requests(path)), a.Attempts)
	}
	c.Entries(t)
}

func TestKillsAndReloadsUnderLoadRepeatNoAction(t *testing.T) {
	t.Parallel()
	const senders, each = 8, 40
	target := s4.NewSeller(t)
	config := s4.Config{API: true, Safe4: s4.Block("actions", "timeout 1h")}
	c, url := startActions(t, config), target.Handle("/refund", succeed)
	for round, upset := range []func(){func() { c.Reload(config.String()) }, c.Stop, c.Kill, c.Kill} {
		before := len(target.Requests("/refund"))
		accepted := make(chan string, senders*each)
		var load sync.WaitGroup
		for range senders {
			load.Go(func() {
				for range each {
					request := s4.NewRequest("POST", c.URL("api")+"/v1/actions", `{"url":"`+url+`"}`, "Authorization", "Bearer "+s4.AgentToken)
					if response, err := s4.Direct.Do(request); err == nil {
						body, err := io.ReadAll(response.Body)
						if response.Body.Close(); err == nil && response.StatusCode == http.StatusCreated {
							accepted <- strings.Split(string(body), `"`)[3]
						}
					}
				}
			})
		}
		s4.Eventually(t, "some deliveries", func() bool { return len(target.Requests("/refund")) > before+senders })
		upset()
		load.Wait()
		close(accepted)
		if round > 0 {
			c.Restart()
		}
		for id := range accepted {
			var a shownAction
			s4.Eventually(t, "the end of "+id, func() bool { a = c.get(id); return a.ended() })
			arrived := 0
			for _, request := range target.Requests("/refund") {
				arrived += strings.Count(request.Header.Get("Idempotency-Key"), id)
			}
			if doubted := round > 1 && a.Error.Source == "unknown_outcome"; arrived > 1 || !doubted && (arrived != 1 || a.Status != "completed") {
				t.Errorf("in round %d, %s is %s and arrived %d times", round, id, a.outcome(), arrived)
			}
		}
	}
	c.Entries(t)
}

func TestAReloadLeavesADeliveryAloneAndRebindsTheNext(t *testing.T) {
	t.Parallel()
	target, release := s4.NewSeller(t), make(chan struct{})
	c := startActions(t, s4.Config{Safe4: s4.Block("actions", "timeout 1h")})
	slow := c.send(stallOnce(target, "/slow", release), "")
	awaitRequest(t, target, "/slow")

	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "via "+r.RequestURI) }))
	defer company.Close()
	c.Reload(s4.Config{API: true, Egress: "allow_hosts " + target.Host + "\nupstream_proxy " + company.URL}.String())
	close(release)
	c.expectEnd(slow.ID, "completed 1 200")
	expectEqual(t, "arrivals", len(target.Requests("/slow")), 1)
	expectEqual(t, "upstream_proxy", c.send(target.URL+"/next", `,"sync":true`).ResponseBody, "via "+target.URL+"/next")
	expectEqual(t, "allow_hosts", c.send(company.URL, `,"sync":true`).Error.Code, "DESTINATION_NOT_ALLOWED")
}

func TestAHeldPurchasePassesOnceItIsApproved(t *testing.T) {
	t.Parallel()
	for _, way := range []s4.Way{s4.Egress, s4.Firewall} {
		t.Run(way.String(), func(t *testing.T) {
			t.Parallel()
			seller := s4.NewTLSSeller(t)
			config := s4.Config{Seller: seller, API: true, Limits: "approve_above 0.25"}
			server := s4.Start(t, config.String())
			agent, url := server.Agent(t, way, s4.AgentToken), seller.Sell("/prices", s4.OnTask, "0.50")
			id := agent.Buy(url).Expect(403, "APPROVAL_REQUIRED").Decision().ApprovalID
			expectText(t, server.Log(), "safe4 approvals approve "+id)
			server.Call(t, "api", s4.AgentToken, "POST", "/v1/actions/"+id+"/approve", "").Expect(404, "NOT_FOUND")
			server.Kill()
			server.Restart()
			server.MustRun("approvals", "approve", id)
			agent.Buy(url).Expect(200, "APPROVED")

			// With approval_wait, an agent that knows nothing of approvals just goes on.
			config.Safe4 = "approval_wait 10m"
			server.Reload(config.String())
			for verb, status := range map[string]int{"approve": 200, "reject": 403} {
				answer := make(chan s4.Answer, 1)
				go func() { answer <- server.Agent(t, way, s4.AgentToken).Buy(seller.Sell("/"+verb, s4.OnTask, "0.50")) }()
				var waiting struct{ Data []struct{ ID string } }
				s4.Eventually(t, "the hold", func() bool {
					server.Console(t, "GET", "/v1/approvals", "").JSON(&waiting)
					return len(waiting.Data) == 1
				})
				server.Console(t, "POST", "/v1/approvals/"+waiting.Data[0].ID+"/"+verb, "{}").Expect(200, "")
				expectEqual(t, verb, s4.Receive(t, "the purchase", answer).Status, status)
			}
			expectEqual(t, "payments", len(seller.Received()), 2)
		})
	}
}

func TestDeliveryOptionsAreChecked(t *testing.T) {
	t.Parallel()
	secrets := s4.WithEnv("OPS_TOKEN="+s4.OperatorToken, "STRIPE_KEY=k", "ACTION_SECRET=s", "SLACK_WEBHOOK=http://127.0.0.1/hook")
	for _, name := range []string{"actions", "approvals"} {
		page, err := os.ReadFile("../docs/" + name + ".md")
		s4.Must(t, err)
		server := s4.New(t, strings.Split(strings.Split(string(page), "```caddyfile\n")[1], "```")[0], secrets)
		server.MustRun("validate", "--config", server.ConfigFile)
	}
	for lines, complaint := range map[string]string{
		"notify hooks.example.com/hook-secret":                    "notify: it takes a whole URL",
		"notify {env.UNSET}":                                      "{env.UNSET}",
		s4.Block("notify {env.SLACK_WEBHOOK}", "console_url ops"): "console_url takes a whole URL",
		s4.Block("actions", "signing_secret {env.UNSET}"):         "signing_secret",
		s4.Block("actions", "timeout 2h"):                         "at most 1h",
		s4.Block("actions", "approvers anyone"):                   "operators",
	} {
		server := s4.New(t, s4.Config{Safe4: lines}.String(), secrets)
		result := server.Run("validate", "--config", server.ConfigFile)
		expectEqual(t, lines+" is accepted", result.Code == 0, false)
		expectText(t, result.Stderr, complaint)
		expectNoText(t, result.Stderr, "hook-secret")
	}
}
