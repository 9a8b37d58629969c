package apitest

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/firewall"
)

// Args is the arguments of safe4_authorize.
type Args map[string]any

// Ask is an honest question about $0.50, with some changes. A nil value removes its argument.
func Ask(changes Args) Args {
	args := Args{
		"task": TaskText, "purchase": "Market data API subscription", "purchase_purpose": "Competitor pricing for the deck",
		"amount": "0.50", "currency": "USDC", "counterparty": Host,
		"service_category": "market-data", "allowed_service_categories": []string{"market-data", "research"},
	}
	maps.Copy(args, changes)
	maps.DeleteFunc(args, func(_ string, value any) bool { return value == nil })
	return args
}

func (a Args) String() string {
	text, _ := json.Marshal(a) // tests give only what encodes
	return string(text)
}

// Answer is a whole HTTP answer.
type Answer struct {
	Status int
	Header http.Header
	Body   string
	t      testing.TB
}

var client = &http.Client{Transport: &http.Transport{}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Send makes a request with a token, or "", and pairs of header names and values.
// It is safe in any goroutine: a request that fails gives the status 0.
func (d *Door) Send(method, path, token, body string, headers ...string) Answer {
	request, _ := http.NewRequestWithContext(d.t.Context(), method, d.URL+path, strings.NewReader(body)) // tests give valid paths
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return Answer{Body: err.Error(), t: d.t}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // one that is cut short fails its check
	return Answer{response.StatusCode, response.Header, string(text), d.t}
}

// Get reads a route.
func (d *Door) Get(path, token string) Answer { return d.Send(http.MethodGet, path, token, "") }

// Authorize sends Ask(changes) over REST.
func (d *Door) Authorize(token string, changes Args, headers ...string) Answer {
	return d.Send(http.MethodPost, "/v1/authorize", token, Ask(changes).String(), headers...)
}

// Code is the answer's reason code or error.
func (a Answer) Code() string {
	var codes struct {
		Reason string `json:"reason_code"`
		Error  string
	}
	_ = json.Unmarshal([]byte(a.Body), &codes) // an answer that is no object has no code
	return cmp.Or(codes.Reason, codes.Error)
}

// Expect checks the status and the Code.
func (a Answer) Expect(status int, code string) Answer {
	a.t.Helper()
	if a.Status != status || a.Code() != code {
		a.t.Fatalf("got %d %s, want %d %s: %s", a.Status, a.Code(), status, code, a.Body)
	}
	return a
}

// Read decodes the body.
func (a Answer) Read(into any) {
	a.t.Helper()
	Must(a.t, json.Unmarshal([]byte(a.Body), into))
}

// Decision checks that the answer is a decision with this reason code, and returns it.
func (a Answer) Decision(code string) (made firewall.Decision) {
	a.t.Helper()
	a.Expect(http.StatusOK, code).Read(&made)
	return made
}
