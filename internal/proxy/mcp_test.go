package proxy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

const transaction = "0x1234"

// toolShop is an MCP server on the official SDK, whose tools ask for payment as the x402 SDKs' do.
type toolShop struct {
	*stand
	session *mcp.ClientSession

	mu sync.Mutex
	// calls notes each tool call that arrived, as paid or unpaid.
	calls []string
}

func eachTransport(t *testing.T, test func(t *testing.T, shop *toolShop)) {
	for _, name := range []string{"json", "events", "session"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newToolShop(t, name))
		})
	}
}

func newToolShop(t *testing.T, transport string) *toolShop {
	shop, server := &toolShop{}, mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	dear := report
	dear.Amount = "5000000"
	for name, offers := range map[string][]x402test.Listing{
		"weather": {report}, "broken": {report}, "gift": {giftCard}, "choice": {dear, report}, "free": nil,
	} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, shop.tool(offers))
	}
	serverFor := func(*http.Request) *mcp.Server { return server }
	var handler http.Handler = mcp.NewStreamableHTTPHandler(serverFor, &mcp.StreamableHTTPOptions{JSONResponse: transport == "json"})
	if transport == "session" {
		handler = mcp.NewSSEHandler(serverFor, nil)
	}
	shop.stand = newStand(t, nil, handler.ServeHTTP)
	client := &http.Client{Transport: shop.stand}
	var way mcp.Transport = &mcp.StreamableClientTransport{Endpoint: shop.seller.URL, HTTPClient: client}
	if transport == "session" {
		way = &mcp.SSEClientTransport{Endpoint: shop.seller.URL, HTTPClient: client}
	}
	shop.session = must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(context.Background(), way, nil))
	t.Cleanup(func() { _ = shop.session.Close() })
	return shop
}

func (shop *toolShop) tool(offers []x402test.Listing) mcp.ToolHandler {
	return func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		paid := call.Params.Meta["x402/payment"] != nil || strings.Contains(string(call.Params.Arguments), `"payment"`)
		shop.mu.Lock()
		shop.calls = append(shop.calls, map[bool]string{true: "paid", false: "unpaid"}[paid])
		shop.mu.Unlock()
		answer := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "sunny"}}, IsError: call.Params.Name == "broken"}
		if offers != nil && !paid {
			challenge := challengeFor(offers...)
			answer.IsError, answer.StructuredContent, answer.Content[0] = true, json.RawMessage(challenge), &mcp.TextContent{Text: challenge}
		} else if paid && !answer.IsError {
			answer.Meta = mcp.Meta{"x402/payment-response": map[string]any{"success": true, "transaction": transaction}}
		}
		return answer, nil
	}
}

// call returns the texts of a tool's result, which must be an error or not as failed says.
func (shop *toolShop) call(tool string, meta mcp.Meta, arguments map[string]any, failed bool) (texts []string) {
	shop.Helper()
	ctx, cancel := context.WithTimeout(shop.Context(), patience)
	defer cancel()
	answer, err := shop.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Meta: meta, Arguments: arguments})
	if err != nil {
		shop.Fatal(err)
	}
	for _, content := range answer.Content {
		texts = append(texts, content.(*mcp.TextContent).Text)
	}
	if answer.IsError != failed {
		shop.Fatalf("%s: isError is %v: %q", tool, answer.IsError, texts)
	}
	return texts
}

func (shop *toolShop) expectCalls(want string) {
	shop.Helper()
	shop.mu.Lock()
	defer shop.mu.Unlock()
	if got := strings.Join(shop.calls, " "); got != want {
		shop.Fatalf("the tools were called %q, want %q", got, want)
	}
}

func expectDenial(t *testing.T, texts []string, code string) {
	t.Helper()
	var made firewall.Decision
	if len(texts) != 2 || json.Unmarshal([]byte(texts[1]), &made) != nil || string(made.ReasonCode) != code ||
		made.Audit.Sequence == 0 || !strings.Contains(texts[0], made.Reason) {
		t.Fatalf("want a sentence and a decision with %s, got %q", code, texts)
	}
}

func (p payment) meta() mcp.Meta { return mcp.Meta{"x402/payment": json.RawMessage(p.json)} }

var oslo = map[string]any{"city": "Oslo"}

func TestToolIsBoughtAndItsOutcomeRecorded(t *testing.T) {
	eachTransport(t, func(t *testing.T, shop *toolShop) {
		if offers := shop.call("choice", nil, oslo, true)[0]; strings.Contains(offers, "5000000") || !strings.Contains(offers, `"10000"`) {
			t.Errorf("the offers are %s", offers)
		}
		p := sign(report)
		shop.call("choice", p.meta(), oslo, false)
		shop.expectCalls("unpaid paid")
		shop.expectSpent("0.01")
		if outcome := shop.lastEntry("outcome"); !outcome.Delivered || outcome.State != "settled" || outcome.Transaction != transaction {
			t.Errorf("the outcome is %s", outcome.line)
		}
		if seen := shop.matched[len(shop.matched)-1]; seen.Tool != "choice" || seen.Body != `{"city":"Oslo"}` {
			t.Errorf("the matcher saw %+v", seen)
		}
		shop.expectUnrecorded(p.signature)
	})
}

func TestOffTaskToolIsRefusedBeforeSigning(t *testing.T) {
	eachTransport(t, func(t *testing.T, shop *toolShop) {
		expectDenial(t, shop.call("gift", nil, oslo, true), offTask)
		shop.call("free", nil, oslo, false)
	})
}

func TestPaidCallWithNoKnownChallengeKeepsTheSession(t *testing.T) {
	for _, transport := range []string{"json", "events"} {
		shop := newToolShop(t, transport)
		// The agent's copy of the description is only a claim.
		expectDenial(t, shop.call("gift", sign(report).meta(), oslo, true), offTask)
		shop.call("weather", sign(report).meta(), oslo, false)
		shop.call("weather", nil, map[string]any{"city": "Bergen", "payment": sign(report).header}, false)
		if texts := shop.call("free", sign(report).meta(), oslo, false); texts[0] != "sunny" {
			t.Errorf("the free tool said %q", texts)
		}
		shop.expectCalls("unpaid unpaid paid unpaid paid unpaid")
		shop.expectSpent("0.02")
	}
}

func TestPaidCallInASessionNeedsItsChallenge(t *testing.T) {
	shop := newToolShop(t, "session")
	expectDenial(t, shop.call("weather", sign(report).meta(), oslo, true), "TERMS_MISMATCH")
	shop.expectCalls("")
	shop.call("weather", nil, oslo, true)
	shop.call("weather", sign(report).meta(), oslo, false)
}

func TestPayingAgainForAToolErrorAsksAHuman(t *testing.T) {
	eachTransport(t, func(t *testing.T, shop *toolShop) {
		shop.call("broken", nil, oslo, true)
		shop.call("broken", sign(report).meta(), oslo, true)
		if outcome := shop.lastEntry("outcome"); outcome.Delivered || outcome.State != "unconfirmed" {
			t.Errorf("the outcome is %s", outcome.line)
		}
		expectDenial(t, shop.call("broken", nil, oslo, true), "REPEAT_PURCHASE")
		if other := shop.call("broken", nil, map[string]any{"city": "Bergen"}, true); !strings.Contains(other[0], "accepts") {
			t.Errorf("other arguments got %q", other)
		}
		shop.expectSpent("0.01")
	})
}

func toolCall(id int, members string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"weather",%s}}`, id, members)
}

func (p payment) call(id int) string { return toolCall(id, `"_meta":{"x402/payment":`+p.json+`}`) }

func idOf(body string) string {
	var call struct{ ID json.RawMessage }
	_ = json.Unmarshal([]byte(body), &call) // a batch has none
	return string(call.ID)
}

// sellTool answers an unpaid call with a challenge, after a notification, and hands a paid one on.
func sellTool(paid func(w http.ResponseWriter, id string)) func(http.ResponseWriter, *http.Request, string) {
	return func(w http.ResponseWriter, _ *http.Request, body string) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"jsonrpc":"2.0","method":"notifications/progress"}`+"\n\n")
		w.(http.Flusher).Flush()
		if strings.Contains(body, "x402/payment") {
			paid(w, idOf(body))
			return
		}
		fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":{"isError":true,"structuredContent":%s}}`+"\n\n", idOf(body), challengeFor(report))
	}
}

func deliver(w http.ResponseWriter, id string) {
	fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":{"content":[]}}`+"\n\n", id)
}

func TestPaymentInHeaderAndMetaCountsOnce(t *testing.T) {
	s, p := newShop(t, nil, sellTool(deliver)), sign(report)
	s.post(p.call(7), "Payment-Signature", p.header).expect(200, allowed)
	s.expectSpent("0.01")
	arrived := s.arrivals()
	if len(arrived) != 2 || p.isIn(arrived[0]) || idOf(arrived[0].body) == "7" || arrived[1].body != p.call(7) {
		t.Errorf("the seller got %+v", arrived)
	}
	refused := s.post(p.call(8), "Payment-Signature", sign(report).header).expect(200, "PAYMENT_MALFORMED")
	if idOf(refused.body) != "8" || !strings.Contains(refused.body, `"isError":true`) || s.arrivals() != nil {
		t.Errorf("two payments got %s", refused.body)
	}
}

func TestEventsOfAPaidCallAreNotDelayed(t *testing.T) {
	seen := make(chan struct{})
	s := newShop(t, nil, sellTool(func(w http.ResponseWriter, id string) {
		receive(t, seen)
		deliver(w, id)
		w.(http.Flusher).Flush()
		receive(t, seen)
	}))
	events := s.open(s.request("POST", "/", strings.NewReader(sign(report).call(1))))
	for outcomes, want := range []string{"progress", "result"} {
		if event := must(events.ReadString('\n')) + must(events.ReadString('\n')); !strings.Contains(event, want) || len(s.entries("outcome")) != outcomes {
			t.Errorf("after %q the outcomes are %v", event, s.entries("outcome"))
		}
		seen <- struct{}{}
	}
}

func TestOutcomeOfAStreamWithNoReadableResult(t *testing.T) {
	for delivered, answer := range map[bool]string{false: "", true: "data: " + strings.Repeat("large ", 1<<20) + "\n\n"} {
		s := newShop(t, nil, sellTool(func(w http.ResponseWriter, _ string) { _, _ = io.WriteString(w, answer) }))
		s.post(sign(report).call(1)).expect(200, allowed)
		if outcomes := s.entries("outcome"); len(outcomes) != 1 || outcomes[0].Delivered != delivered {
			t.Errorf("the outcomes are %v, want delivered %v", outcomes, delivered)
		}
	}
}

func TestBatchIsNeverSentTwice(t *testing.T) {
	s, p := newShop(t, nil, sellTool(deliver)), sign(report)
	batch := `[` + toolCall(1, `"arguments":{"send":"mail"}`) + `,` + p.call(2) + `]`
	var denials []struct{ ID int }
	check(json.Unmarshal([]byte(s.post(batch).expect(200, "TERMS_MISMATCH").body), &denials))
	if fmt.Sprint(denials) != "[{1} {2}]" || s.arrivals() != nil {
		t.Fatalf("the denials are for %v", denials)
	}
	s.post(toolCall(3, `"arguments":{}`)).expect(200, "")
	s.post(batch).expect(200, allowed)
	s.expectSpent("0.01")
}

// A seller that is no MCP server could sell by any member of a body that only looks like a tool call.
func TestChallengeIsNotSharedByCallsThatDifferElsewhere(t *testing.T) {
	s := newShop(t, nil, func(w http.ResponseWriter, r *http.Request, body string) {
		if strings.Contains(body, "666") {
			x402test.WriteChallenge(w, r, giftCard)
		} else {
			x402test.WriteChallenge(w, r, report)
		}
	})
	s.post(toolCall(1, `"arguments":{}`)).expect(402, "")
	for _, body := range []string{toolCall(666, `"arguments":{}`), toolCall(1, `"arguments":{},"product":666`)} {
		s.post(body, "Payment-Signature", sign(report).header).expect(200, offTask)
	}
}

func TestCompressedChallengeIsScreened(t *testing.T) {
	s := newShop(t, nil, func(w http.ResponseWriter, _ *http.Request, body string) {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, compress("gzip", `{"jsonrpc":"2.0","id":`+idOf(body)+`,"error":{"code":402,"data":`+challengeFor(giftCard)+`}}`))
	})
	if answer := s.post(toolCall(1, `"arguments":{}`)); !strings.Contains(answer.body, offTask) || answer.header.Get("Content-Encoding") != "" {
		t.Errorf("got %v %q", answer.header, answer.body)
	}
}

func TestA2APaymentIsTiedToItsTask(t *testing.T) {
	s := newShop(t, nil, func(w http.ResponseWriter, _ *http.Request, body string) {
		metadata := `"x402.payment.required":` + challengeFor(report)
		if strings.Contains(body, "x402.payment.payload") {
			metadata = `"x402.payment.receipts":[{"success":true,"transaction":"` + transaction + `"}]`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"id":"t1","status":{"message":{"metadata":{%s}}}}}`, idOf(body), metadata)
	})
	message := func(text, members string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"message/send","params":{"message":{"messageId":"m","parts":[{"text":"` + text + `"}]` + members + `}}}`
	}
	p := sign(report)
	paid := func(task string) string {
		return message("Here it is", `,"taskId":"`+task+`","metadata":{"x402.payment.payload":`+p.json+`}`)
	}
	s.post(message("Oslo", "")).expect(200, "")
	if refused := s.post(paid("t2")).expect(200, "TERMS_MISMATCH"); !strings.Contains(refused.body, `"error":{`) {
		t.Errorf("got %s", refused.body)
	}
	s.do(s.request("POST", "/gift", strings.NewReader(paid("t1")), "Payment-Signature", p.header)).expect(200, "TERMS_MISMATCH")
	s.post(paid("t1")).expect(200, allowed)
	if seen := s.matched[len(s.matched)-1]; len(s.arrivals()) != 2 || seen.Body != `[{"text":"Oslo"}]` || s.lastEntry("outcome").Transaction != transaction {
		t.Errorf("the matcher saw %+v, and the outcome is %s", seen, s.lastEntry("outcome").line)
	}
	if refused := s.post(message(giftCard.Description, "")); !strings.Contains(refused.body, offTask) {
		t.Errorf("got %s", refused.body)
	}
	s.post(paid("t1")).expect(200, offTask)
}
