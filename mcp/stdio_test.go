package mcp_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/mcp"
)

// relayTo stands for the pipes of `safe4 mcp`.
func relayTo(t *testing.T, remote mcp.Remote) sdk.Transport {
	near, far := sdk.NewInMemoryTransports()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := mcp.Serve(t.Context(), far, remote); err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-ended })
	return near
}

func use(t *testing.T, session *sdk.ClientSession, tool string, arguments any) *sdk.CallToolResult {
	t.Helper()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	apitest.Must(t, err)
	return result
}

func TestRelayCallsAsTheTokensAgent(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	for i, version := range versions {
		session := connect(t, relayTo(t, mcp.Remote{BaseURL: d.URL + []string{"", "/", "/mcp", "/mcp/"}[i], Token: apitest.Bound}), version, nil)
		if got := read(t, use(t, session, "safe4_authorize", apitest.Ask(nil))); got.Decision.ReasonCode != allowed {
			t.Errorf("%s: got %+v", version, got)
		}
		if text := use(t, session, "safe4_budget", nil).Content[0].(*sdk.TextContent).Text + "\n"; text != d.Get("/v1/budget", apitest.Bound).Body {
			t.Errorf("%s: the budget is %s", version, text)
		}
	}
	d.ExpectLeft(apitest.Bound, "3")
}

func TestRelayCanOfferActionsAlone(t *testing.T) {
	t.Parallel()
	list, err := connect(t, relayTo(t, mcp.Remote{BaseURL: apitest.Free(t).URL, ActionsOnly: true}), "", nil).ListTools(t.Context(), nil)
	apitest.Must(t, err)
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	if got := strings.Join(names, " "); got != "approve cancel get_action list_actions retry send_action" {
		t.Errorf("got %s", got)
	}
}

func TestRelayAsksTheUserWhereTheClientCan(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	dispatcher := action.NewDispatcher(d.Firewall.Store, slog.Default())
	defer dispatcher.Close()
	d.Actions = action.NewQueue(dispatcher, d.Firewall, proxy.NewInspector(d.Firewall), action.Settings{Transport: &http.Transport{}})
	for _, version := range versions[1:] {
		for answer, want := range map[string]string{"accept": "pending", "decline": "error", "cancel": "error", "": "pending"} {
			var asked []string
			options := &sdk.ClientOptions{}
			if answer != "" {
				options.ElicitationHandler = func(_ context.Context, request *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
					asked = append(asked, request.Params.Message)
					return &sdk.ElicitResult{Action: answer}, nil
				}
			}
			session := connect(t, relayTo(t, mcp.Remote{BaseURL: d.URL, Token: apitest.Bound}), version, options)
			held := use(t, session, "send_action", object{"url": d.URL + "/refund", "approve": true}).StructuredContent.(object)
			got := use(t, session, "approve", object{"id": held["id"]}).StructuredContent.(object)
			if got["status"] != want || answer != "" && (len(asked) != 1 || !strings.Contains(asked[0], "/refund")) {
				t.Errorf("%s, %q: asked %q, and got %v", version, answer, asked, got)
			}
		}
	}
}

func TestRelayOutlivesItsServerAndFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	routes := d.Routes(mcp.Handler(d.Server))
	trouble := make(chan http.Handler, 1)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case next := <-trouble:
			next.ServeHTTP(w, r)
		default:
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	session := connect(t, relayTo(t, mcp.Remote{BaseURL: front.URL, Token: apitest.Bound}), "", nil)
	for _, next := range []http.Handler{
		http.RedirectHandler(d.URL+"/mcp", http.StatusTemporaryRedirect),
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
	} {
		trouble <- next
		if got := read(t, use(t, session, "safe4_authorize", apitest.Ask(nil))); got.Error != "UNAVAILABLE" {
			t.Errorf("got %+v", got)
		}
	}
	use(t, session, "safe4_authorize", apitest.Ask(nil))
	d.ExpectLeft(apitest.Bound, "4.50")
}

func TestRelayNamesAnAddressThatIsNoAPI(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	if err := mcp.Serve(t.Context(), nil, mcp.Remote{BaseURL: other.URL}); err == nil || !strings.Contains(err.Error(), other.URL+"/mcp answered 404") {
		t.Errorf("got %v", err)
	}
}
