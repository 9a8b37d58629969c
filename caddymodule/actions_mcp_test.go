package caddymodule_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

// chat is the official MCP client, with a `safe4 mcp` of its own.
type chat struct {
	*sdk.ClientSession
	t       *testing.T
	process *exec.Cmd
}

func openChat(t *testing.T, process *exec.Cmd, options *sdk.ClientOptions) *chat {
	t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "chat"}, options).Connect(t.Context(), &sdk.CommandTransport{Command: process}, nil)
	s4.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return &chat{session, t, process}
}

func aloneChat(t *testing.T, home *s4.Server) *chat {
	t.Helper()
	return openChat(t, home.Command("mcp", "--model", "off", "--allow-private", "127.0.0.1"), nil)
}

func (c *chat) try(tool, arguments string) (a shownAction, refusal string) {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	s4.Must(c.t, err)
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError {
		return a, text
	}
	s4.Must(c.t, json.Unmarshal([]byte(text), &a))
	return a, ""
}

func (c *chat) use(tool, arguments string) shownAction {
	c.t.Helper()
	a, refusal := c.try(tool, arguments)
	if refusal != "" {
		c.t.Fatalf("%s: %s", tool, refusal)
	}
	return a
}

func (a shownAction) idArgument() string { return fmt.Sprintf(`{"id":%q}`, a.ID) }

func (c *chat) expectEnd(a shownAction, outcome string) {
	c.t.Helper()
	s4.Eventually(c.t, "the end of "+a.ID, func() bool { a = c.use("get_action", a.idArgument()); return a.ended() })
	expectEqual(c.t, "outcome", a.outcome(), outcome)
}

func TestRefundThisButLetMeApproveItFirst(t *testing.T) {
	t.Parallel()
	target := s4.NewSeller(t)
	c := aloneChat(t, s4.New(t, ""))
	a := c.use("send_action", `{"url":"`+target.Handle("/refund", succeed)+`","body":{"amount":1050},"approve":true}`)
	expectEqual(t, "held", fmt.Sprint(a.Status, len(target.Requests("/refund"))), "awaiting_approval0")
	expectEqual(t, "approved", c.use("approve", a.idArgument()).Status, "pending")
	c.expectEnd(a, "completed 1 200")
	expectEqual(t, "the answer", c.use("get_action", a.idArgument()).ResponseBody, `{"amount":1050}`)

	_, refusal := c.try("cancel", a.idArgument())
	expectText(t, refusal, "INVALID_STATE", "is completed")
	_, refusal = c.try("send_action", `{"url":"`+target.URL+`","sync":true,"approve":true}`)
	expectText(t, refusal, "invalid_sync")
	c.use("list_actions", `{"status":"completed","limit":5}`)
}

func TestTheApproveToolAsksAUserWhoCanBeAsked(t *testing.T) {
	t.Parallel()
	target, api := s4.NewSeller(t), startActions(t, s4.Config{})
	process := api.Command("mcp")
	process.Env = append(process.Env, "SAFE4_URL="+api.URL("api"), "SAFE4_TOKEN="+s4.AgentToken)
	answers, questions := make(chan string, 2), make(chan string, 2)
	c := openChat(t, process, &sdk.ClientOptions{ElicitationHandler: func(_ context.Context, asked *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		questions <- asked.Params.Message
		return &sdk.ElicitResult{Action: <-answers, Content: map[string]any{}}, nil
	}})
	url := target.Handle("/refund", succeed)
	a := c.use("send_action", `{"url":"`+url+`","body":{"amount":1050},"approve":true}`)

	answers <- "decline"
	_, refusal := c.try("approve", a.idArgument())
	expectText(t, s4.Receive(t, "the question", questions), "POST "+url, `{"amount":1050}`)
	expectEqual(t, "after a no", fmt.Sprint(refusal != "", api.get(a.ID).Status), "trueawaiting_approval")
	answers <- "accept"
	c.use("approve", a.idArgument())
	c.expectEnd(a, "completed 1 200")
	expectText(t, fmt.Sprint(api.Entries(t)), `"by":"agent:researcher","via":"elicitation"`)
}

func TestTwoChatsShareAQueueThatOutlivesEach(t *testing.T) {
	t.Parallel()
	target, home := s4.NewSeller(t), s4.New(t, "")
	first := aloneChat(t, home)
	second := aloneChat(t, home)
	hold := `{"url":"` + target.Handle("/held", succeed) + `","approve":true,"dedupe":"order-7"}`
	held := first.use("send_action", hold)
	expectEqual(t, "the other chat's", second.use("send_action", hold).ID, held.ID)
	cutOff := second.use("send_action", `{"url":"`+stallOnce(target, "/cut", nil)+`"}`)
	awaitRequest(t, target, "/cut")

	s4.Must(t, first.process.Process.Kill())
	_ = first.Close()
	second.use("approve", held.idArgument())
	second.expectEnd(held, "completed 1 200")
	second.expectEnd(cutOff, "failed 1 0 unknown_outcome")
	retried := second.use("retry", cutOff.idArgument())
	second.use("approve", retried.idArgument())
	second.expectEnd(retried, "completed 1 200")

	queued := second.use("send_action", `{"method":"PUT","url":"`+stallOnce(target, "/queued", nil)+`"}`)
	awaitRequest(t, target, "/queued")
	s4.Must(t, second.process.Process.Kill())
	_ = second.Close()
	third := aloneChat(t, home)
	s4.Eventually(t, "the queue to resume unasked", func() bool { return len(target.Requests("/queued")) == 2 })
	third.expectEnd(queued, "completed 2 200")

	// One that leaves in good order hands over too.
	fourth := aloneChat(t, home)
	s4.Must(t, third.Close())
	fourth.expectEnd(queued, "completed 2 200")
	expectEqual(t, "arrivals", len(target.Requests("/held")), 1)
}
