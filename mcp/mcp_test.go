package mcp_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

const allowed = "TASK_PURCHASE_MATCH"

type object = map[string]any

// outcome is all that a tool's structured result can hold.
type outcome struct {
	Status, Error, Message string
	Decision               firewall.Decision
	Accepts                []x402.Requirements
	Challenge              struct{ Accepts []x402.Requirements } `json:"x402_challenge"`
}

// read checks that a result's text repeats its structured content, and returns that.
func read(t *testing.T, result *sdk.CallToolResult) (got outcome) {
	t.Helper()
	text := []byte(result.Content[0].(*sdk.TextContent).Text)
	var repeated any
	if apitest.Must(t, json.Unmarshal(text, &repeated)); !reflect.DeepEqual(repeated, result.StructuredContent) {
		t.Fatalf("the text %s differs from %v", text, result.StructuredContent)
	}
	if apitest.Must(t, json.Unmarshal(text, &got)); result.IsError != (got.Error != "") {
		t.Fatalf("isError is %t for %s", result.IsError, text)
	}
	return got
}

func message(method string, params any) string {
	text, _ := json.Marshal(object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	return string(text)
}

// call is a bare tools/call: no handshake, no session and no Accept header.
func call(t *testing.T, d *apitest.Door, token string, params object, headers ...string) (*sdk.CallToolResult, outcome) {
	t.Helper()
	var answer struct{ Result *sdk.CallToolResult }
	d.Send("POST", "/mcp/", token, message("tools/call", params), headers...).Expect(http.StatusOK, "").Read(&answer)
	return answer.Result, read(t, answer.Result)
}

func authorize(changes apitest.Args) object {
	return object{"name": "safe4_authorize", "arguments": apitest.Ask(changes)}
}

func TestBareRequestsAreAnsweredAtBothPaths(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	for _, path := range []string{"/mcp", "/mcp/"} {
		for request, want := range map[string]string{
			message("initialize", object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "a", "version": "1"}}): `"protocolVersion":"2025-06-18"`,
			"\ufeff" + message("ping", object{}) + "\r\n":        `"result"`,
			message("tools/list", object{}):                      `"safe4_authorize"`,
			message("tools/call", object{"name": "safe4_price"}): `"accepts":[]`,
			message("tools/call", object{"name": "no_such"}):     `unknown tool`,
		} {
			got := d.Send("POST", path, "", request, "Accept", "application/json")
			if got.Status != http.StatusOK || !strings.Contains(got.Body, want) || got.Header.Get("Content-Type") != "application/json" || got.Header.Get("Mcp-Session-Id") != "" {
				t.Errorf("%s %s: got %d %.300s", path, request, got.Status, got.Body)
			}
		}
		d.Get(path, "").Expect(http.StatusMethodNotAllowed, "")
	}
	if got := d.Send("POST", "/mcp", "", strings.Repeat(" ", api.MaxBodyBytes+1)); got.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("a body past the limit got %d", got.Status)
	}
}

func TestFailureIsAResultThatTheModelCanRead(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	if _, got := call(t, d, "", authorize(nil)); got.Status != "error" || got.Error != "UNAUTHORIZED" {
		t.Errorf("with no token: %+v", got)
	}
	if _, got := call(t, d, apitest.Bound, authorize(apitest.Args{"amount": -1})); got.Error != "INVALID_ARGUMENT" || !strings.HasPrefix(got.Message, "amount") {
		t.Errorf("with a bad amount: %+v", got)
	}
	twice := object{"name": "safe4_authorize", "arguments": json.RawMessage(`{"amount":"0.01",` + apitest.Ask(nil).String()[1:])}
	if _, got := call(t, d, apitest.Bound, twice); got.Message != "amount is given twice." {
		t.Errorf("with two amounts: %+v", got)
	}
	if _, got := call(t, d, apitest.Bound, authorize(apitest.Args{"purchase": "Gift card"})); got.Status != "ok" || got.Decision.Decision != "DENY" {
		t.Errorf("a DENY is an answer, and got %+v", got)
	}
}

func TestPlainCallIsAnsweredAsTheSDKWould(t *testing.T) {
	t.Parallel()
	d := apitest.Priced(t)
	_, value := x402test.NewWallet().Pay(apitest.Fee)
	payment, _ := base64.StdEncoding.DecodeString(value)
	sessionless := object{sdk.MetaKeyProtocolVersion: "2026-07-28", sdk.MetaKeyClientCapabilities: object{}, "x402/payment": json.RawMessage(payment)}
	for _, token := range []string{"", apitest.Bound} {
		for _, params := range []object{{"name": "safe4_price"}, {"name": "safe4_budget", "arguments": nil}, {"name": "safe4_budget", "arguments": 5}, authorize(nil)} {
			for _, meta := range []object{{}, {"x402/payment": nil}, {"x402/payment": json.RawMessage(payment), "progressToken": 1}, sessionless} {
				headers := []string{"Idempotency-Key", "k"}
				if meta[sdk.MetaKeyProtocolVersion] != nil {
					headers = append(headers, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", params["name"].(string))
				}
				var answers [2]object
				params["_meta"] = meta
				delete(params, "only-the-sdk-takes-this")
				for i := range answers {
					d.Send("POST", "/mcp", token, message("tools/call", params), headers...).Expect(http.StatusOK, "").Read(&answers[i])
					params["only-the-sdk-takes-this"] = true
				}
				if !reflect.DeepEqual(answers[0], answers[1]) {
					t.Errorf("%v:\n%v\nand the SDK:\n%v", params, answers[0], answers[1])
				}
			}
		}
	}
}

func TestBothDoorsShareOneBudgetAndOneKey(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	_, got := call(t, d, apitest.Bound, authorize(nil), "Idempotency-Key", "k")
	if again := d.Authorize(apitest.Bound, nil, "Idempotency-Key", "k").Decision(allowed); !reflect.DeepEqual(again, got.Decision) || d.Entries()[0].Door != "mcp" {
		t.Errorf("MCP gave %+v, and REST %+v", got.Decision, again)
	}
	d.ExpectLeft(apitest.Bound, "4.50")
}

func TestDecisionIsBoughtWithThePaymentInAnyPlace(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	_, unpaid := call(t, d, "", authorize(nil))
	if unpaid.Status != "payment_required" || len(unpaid.Accepts) != 2 || !reflect.DeepEqual(unpaid.Accepts, unpaid.Challenge.Accepts) {
		t.Fatalf("got %+v", unpaid)
	}
	for i, place := range []string{"argument", "object", "meta", "header", "meta header argument"} {
		name, value := wallet.Pay(apitest.Fee)
		text, _ := base64.StdEncoding.DecodeString(value)
		params, headers := authorize(nil), []string(nil)
		for _, place := range strings.Fields(place) {
			switch place {
			case "argument":
				params["arguments"] = apitest.Ask(apitest.Args{"payment": value})
			case "object":
				params["arguments"] = apitest.Ask(apitest.Args{"payment": json.RawMessage(text)})
			case "meta":
				params["_meta"] = object{"x402/payment": json.RawMessage(text)}
			case "header":
				headers = []string{name, value}
			}
		}
		result, got := call(t, d, "", params, headers...)
		if got.Decision.ReasonCode != allowed {
			t.Fatalf("%s: got %+v", place, got)
		}
		want := object{"success": true, "transaction": got.Decision.Payment.Transaction, "network": "eip155:84532"}
		if receipt := result.Meta["x402/payment-response"]; !reflect.DeepEqual(receipt, want) {
			t.Errorf("%s: the receipt is %v", place, receipt)
		}
		d.ExpectCashed(i + 1)
	}
}

// connect opens a session of the official client, at a protocol version or the latest.
func connect(t *testing.T, transport sdk.Transport, version string, options *sdk.ClientOptions) *sdk.ClientSession {
	t.Helper()
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options)
	session, err := client.Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	apitest.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

var versions = []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"}

func TestOfficialClientGetsResultsThatFitTheSchemas(t *testing.T) {
	t.Parallel()
	d := apitest.Priced(t)
	for _, version := range versions {
		session := connect(t, &sdk.StreamableClientTransport{Endpoint: d.URL + "/mcp", HTTPClient: &http.Client{Transport: &http.Transport{}}}, version, nil)
		list, err := session.ListTools(t.Context(), nil)
		apitest.Must(t, err)
		_, payment := x402test.NewWallet().Pay(apitest.Fee)
		statuses := map[string]bool{}
		for _, tool := range list.Tools {
			if tool.Description == "" || tool.Annotations == nil {
				t.Errorf("%s has no description or no annotations", tool.Name)
			}
			var schema jsonschema.Schema
			text, _ := json.Marshal(tool.OutputSchema)
			apitest.Must(t, json.Unmarshal(text, &schema))
			resolved, err := schema.Resolve(nil)
			apitest.Must(t, err)
			for _, arguments := range []apitest.Args{nil, apitest.Ask(nil), apitest.Ask(apitest.Args{"payment": payment})} {
				result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool.Name, Arguments: arguments})
				apitest.Must(t, err)
				apitest.Must(t, resolved.Validate(result.StructuredContent))
				statuses[tool.Name+" "+read(t, result).Status] = true
			}
		}
		for _, want := range []string{"safe4_price ok", "safe4_budget error", "safe4_authorize error", "safe4_authorize payment_required", "safe4_authorize ok"} {
			if !statuses[want] {
				t.Errorf("%s: no %q among %v", version, want, statuses)
			}
		}
	}
}

func TestRegistryEntryStatesThisVersion(t *testing.T) {
	text, err := os.ReadFile("../server.json")
	apitest.Must(t, err)
	if want := fmt.Sprintf(`"version": %q`, api.Version); !json.Valid(text) || !strings.Contains(string(text), want) {
		t.Errorf("server.json is no JSON, or lacks %s", want)
	}
}
