package api_test

import (
	"encoding/json"
	"errors"
	"html"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/selling"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func askAbove(c *config.Config, _ *selling.Price) {
	c.Agents[0].Limits.ApproveAbove = apitest.Dollars("0.60")
}

var dear = args{"amount": "0.70"}

func TestAgentWaitsForItsOwnApprovalAndNoOther(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t, askAbove)
	id := d.Authorize(apitest.Bound, dear).Decision("APPROVAL_REQUIRED").ApprovalID
	path := "/v1/approvals/" + id
	_, otherTask, err := d.Firewall.IssueTask(t.Context(), "researcher", config.Task{Text: apitest.TaskText}, 0, firewall.Actor{})
	apitest.Must(t, err)
	for _, token := range []string{apitest.Unbound, otherTask} {
		foreign, missing := d.Get(path+"?wait=50s", token).Expect(http.StatusNotFound, "NOT_FOUND"), d.Get(path+"x", token)
		if foreign.Body != strings.Replace(missing.Body, id+"x", id, 1) {
			t.Errorf("another's approval answers %s, and a missing one %s", foreign.Body, missing.Body)
		}
	}
	d.Get(path+"?wait=soon", apitest.Bound).Expect(http.StatusBadRequest, "INVALID_ARGUMENT")
	if got := d.Get(path+"?wait=0.01", apitest.Bound).Body; !strings.Contains(got, `"status":"pending"`) || regexp.MustCompile(`"(binding|seller)"`).MatchString(got) {
		t.Errorf("got %s", got)
	}

	answers := together(2, func(i int) (answer apitest.Answer) {
		if i == 0 {
			return d.Get(path+"?wait=1h", apitest.Bound)
		} else if _, err := d.Firewall.Resolve(t.Context(), id, approval.Approved, "", firewall.Actor{By: "ops"}); err != nil {
			t.Error(err)
		}
		return answer
	})
	if !strings.Contains(answers[0].Body, `"status":"approved"`) {
		t.Errorf("got %s", answers[0].Body)
	}
	d.Authorize(apitest.Bound, dear).Decision("APPROVED")
	d.Authorize(apitest.Bound, dear).Decision("APPROVAL_REQUIRED")
}

func TestReadinessFollowsTheStore(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	if got := d.Get("/readyz", "").Expect(http.StatusOK, ""); !strings.Contains(got.Body, d.Firewall.Matcher.Name()) {
		t.Errorf("got %s", got.Body)
	}
	full := func(func() error) error { return errors.New("/secret/path is full") }
	d.Disk.Next(full)
	d.Get("/healthz", "").Expect(http.StatusOK, "")
	if got := d.Get("/readyz", "").Expect(http.StatusServiceUnavailable, "UNAVAILABLE"); strings.Contains(got.Body, "secret") {
		t.Errorf("got %s", got.Body)
	}
	d.Disk.Next(full)
	d.Authorize(apitest.Bound, nil).Expect(http.StatusServiceUnavailable, "UNAVAILABLE")
	d.Get("/readyz", "").Expect(http.StatusOK, "")
}

func TestOtherSitesPagesAreRefused(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	for _, origin := range []string{"https://pages.example", "null", "http://127.0.0.1:1"} {
		d.Authorize(apitest.Bound, nil, "Origin", origin).Expect(http.StatusForbidden, "ORIGIN_NOT_ALLOWED")
		d.Send("POST", "/mcp", "", "{}", "Origin", origin).Expect(http.StatusForbidden, "ORIGIN_NOT_ALLOWED")
	}
	d.Authorize(apitest.Bound, nil, "Origin", d.URL).Decision(allowed)

	// A name that has been pointed at loopback, and the same name from a reverse proxy.
	for origin, want := range map[string]int{"http://pages.example": http.StatusForbidden, "": http.StatusOK} {
		request, err := http.NewRequest("GET", d.URL+"/v1/price", nil)
		apitest.Must(t, err)
		request.Host, request.Header["Origin"] = "pages.example", []string{origin}
		response, err := new(http.Transport).RoundTrip(request)
		apitest.Must(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("Origin %q: got %d, want %d", origin, response.StatusCode, want)
		}
	}
}

type content struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
}

// check validates JSON against a schema, which must also name every member.
func (c content) check(t *testing.T, text string) {
	t.Helper()
	var forbidOthers func(*jsonschema.Schema)
	forbidOthers = func(s *jsonschema.Schema) {
		if s.Properties != nil {
			s.AdditionalProperties = &jsonschema.Schema{Not: new(jsonschema.Schema)}
		} else if s.Items != nil {
			forbidOthers(s.Items)
		}
		for _, member := range s.Properties {
			forbidOthers(member)
		}
	}
	schema := c.Content["application/json"].Schema
	forbidOthers(schema)
	resolved, err := schema.Resolve(nil)
	apitest.Must(t, err)
	var value any
	apitest.Must(t, json.Unmarshal([]byte(text), &value))
	if err := resolved.Validate(value); err != nil {
		t.Errorf("%s does not fit the document: %v", text, err)
	}
}

func TestOpenAPIDescribesWhatTheHandlersDo(t *testing.T) {
	t.Parallel()
	d := apitest.Priced(t, askAbove)
	var document struct {
		Paths map[string]map[string]struct {
			Security    []map[string]any
			Parameters  []struct{ Name, In string }
			RequestBody content
			Responses   map[string]content
		}
	}
	d.Get("/openapi.json", "").Read(&document)
	fits := func(method, path string, answer apitest.Answer) {
		t.Helper()
		responses := document.Paths[path][method].Responses
		response, listed := responses[strconv.Itoa(answer.Status)]
		if !listed {
			response = responses["default"]
		}
		response.check(t, answer.Body)
	}
	for path, methods := range document.Paths {
		for method, op := range methods {
			answer := d.Send(strings.ToUpper(method), path, "", "")
			if open := len(op.Security) != 1; answer.Status == http.StatusNotFound || open == (answer.Status == http.StatusUnauthorized) {
				t.Errorf("%s %s with no token: got %d", method, path, answer.Status)
			}
			if strings.Contains(path, "{id}") && op.Parameters[0] != (struct{ Name, In string }{"id", "path"}) {
				t.Errorf("%s has the parameters %v", path, op.Parameters)
			}
			fits(method, path, answer)
		}
	}
	document.Paths["/v1/authorize"]["post"].RequestBody.check(t, apitest.Ask(args{"amount": 1, "allowed_counterparties": "a", "payment": args{}}).String())
	held := d.Authorize(apitest.Bound, dear)
	for _, answer := range []apitest.Answer{
		held, d.Authorize(apitest.Bound, nil), d.Authorize(apitest.Bound, giftCard), d.Authorize(apitest.Unbound, args{"task": ""}),
		d.Authorize("", nil), d.Authorize("", nil, signed(x402test.NewWallet())...),
	} {
		fits("post", "/v1/authorize", answer)
	}
	fits("get", "/v1/budget", d.Get("/v1/budget", apitest.Bound).Expect(http.StatusOK, ""))
	fits("get", "/v1/budget", d.Get("/v1/budget", apitest.Unbound).Expect(http.StatusOK, ""))
	fits("get", "/v1/approvals/{id}", d.Get("/v1/approvals/"+held.Decision("APPROVAL_REQUIRED").ApprovalID, apitest.Bound).Expect(http.StatusOK, ""))
}

func TestDocsPageHasEveryOperationAndLoadsNothing(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	page := d.Get("/docs", "").Expect(http.StatusOK, "").Body
	if outside := regexp.MustCompile(`<script|<link|src=|url\(|href="(https?:)?//`).FindString(page); outside != "" || !strings.HasSuffix(page, "</html>\n") {
		t.Errorf("the page has %q, or is cut short", outside)
	}
	for _, op := range d.Operations() {
		for _, text := range append([]string{op.Route, op.Tool, op.Description}, op.Input.PropertyOrder...) {
			if !strings.Contains(html.UnescapeString(page), text) {
				t.Errorf("the page lacks %q", text)
			}
		}
	}
}
