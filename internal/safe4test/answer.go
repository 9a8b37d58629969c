package safe4test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
)

// Answer is a response, read to its end.
type Answer struct {
	Status          int
	Proto           string
	Header, Trailer http.Header
	Body            string
	t               testing.TB
}

// Direct is a client that uses no proxy.
var Direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}

// Do sends a request and reads its answer.
func Do(t testing.TB, client *http.Client, request *http.Request) Answer {
	t.Helper()
	response, err := client.Do(request)
	return Read(t, response, err)
}

// Read takes what a client returned. An error fails the test.
func Read(t testing.TB, response *http.Response, err error) Answer {
	t.Helper()
	if err != nil {
		t.Error(err)
		return Answer{t: t}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Errorf("reading the answer: %v", err)
	}
	return Answer{response.StatusCode, response.Proto, response.Header, response.Trailer, string(body), t}
}

// Code is the answer's reason code or error code, or "".
func (a Answer) Code() string {
	var body struct {
		ReasonCode string `json:"reason_code"`
		Error      string `json:"error"`
	}
	_ = json.Unmarshal([]byte(a.Body), &body) // a seller's body may be anything
	if body.Error != strings.ToUpper(body.Error) {
		body.Error = "" // a seller's sentence, and no code
	}
	return cmp.Or(body.Error, a.Header.Get("Safe4-Reason"), body.ReasonCode)
}

// Expect ends the test unless the answer has this status and Code.
func (a Answer) Expect(status int, code string) Answer {
	a.t.Helper()
	if a.Status != status || a.Code() != code {
		a.t.Fatalf("got %d %s, want %d %s: %.600s", a.Status, a.Code(), status, code, a.Body)
	}
	return a
}

// JSON decodes the body.
func (a Answer) JSON(into any) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.Body), into); err != nil {
		a.t.Fatalf("%v in the answer %d: %.600s", err, a.Status, a.Body)
	}
}

// Decision is the decision in the body.
func (a Answer) Decision() (made firewall.Decision) {
	a.t.Helper()
	a.JSON(&made)
	return made
}

// Call sends JSON, or "", to a named port with a bearer token, or "".
func (s *Server) Call(t testing.TB, port, token, method, path, body string) Answer {
	t.Helper()
	request := NewRequest(method, s.URL(port)+path, body, "Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return Do(t, Direct, request)
}

// Console calls the console as the operator.
func (s *Server) Console(t testing.TB, method, path, body string) Answer {
	t.Helper()
	return s.Call(t, "console", OperatorToken, method, path, body)
}

// Entry holds the common members of an audit entry, and its whole Line.
type Entry struct {
	audit.Link
	firewall.Ruling
	Kind, Stage, Door, Agent, State string
	PaymentID                       string `json:"payment_id"`
	Status                          int
	Facts                           decision.Facts
	Line                            string `json:"-"`
}

// Entries exports the running server's chain, verifies it, and returns it.
func (s *Server) Entries(t testing.TB) (entries []Entry) {
	t.Helper()
	export := s.Console(t, http.MethodGet, "/v1/audit/export", "")
	if export.Status != http.StatusOK {
		t.Fatalf("the export answered %d: %s", export.Status, export.Body)
	}
	_, err := audit.Verify(func(verify func([]byte) error) error {
		return audit.ReadExport(strings.NewReader(export.Body), func(line []byte) error {
			entry := Entry{Line: string(line)}
			err := json.Unmarshal(line, &entry)
			entries = append(entries, entry)
			return cmp.Or(verify(line), err)
		})
	})
	Must(t, err)
	return entries
}
