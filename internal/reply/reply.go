// Package reply holds what every door shares: JSON answers, errors, and the reading of a body.
package reply

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Error is the answer to a request that reached no decision.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

// Errorf makes an Error.
func Errorf(status int, code, format string, args ...any) *Error {
	return &Error{status, code, fmt.Sprintf(format, args...)}
}

// Invalid is the answer to a bad argument. Its message names the argument.
func Invalid(format string, args ...any) error {
	return Errorf(http.StatusBadRequest, "INVALID_ARGUMENT", format, args...)
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// AsError returns err as an answer. One that is no *Error means that safe4
// could not do its work, which is a 503.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return Errorf(http.StatusServiceUnavailable, "UNAVAILABLE", "safe4 could not decide, so nothing was paid or sent: %v", err)
}

// Marshal encodes an answer. JSON inside it was checked for duplicate names when
// it came in, and a second check would be most of the work.
func Marshal(value any) ([]byte, error) {
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
}

// Encode returns the body of an answer, and sets its headers.
func Encode(header http.Header, status int, value any) []byte {
	body, err := Marshal(value)
	if err != nil {
		panic(err) // only a type that cannot be JSON gets here
	}
	body = append(body, '\n')
	header["Content-Type"] = []string{"application/json"}
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	header["X-Content-Type-Options"] = []string{"nosniff"}
	header["Cache-Control"] = []string{"no-store"}
	if status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests {
		header["Retry-After"] = []string{"1"}
	}
	return body
}

// JSON answers with a value.
func JSON(w http.ResponseWriter, status int, value any) {
	body := Encode(w.Header(), status, value)
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone needs no answer
}

// Fail answers with an error.
func Fail(w http.ResponseWriter, err error) {
	answer := AsError(err)
	JSON(w, answer.Status, answer)
}

// Bearer returns the token of an Authorization value, or "".
func Bearer(authorization string) string {
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Handler is a route that may end in an error, which is then its answer.
type Handler func(http.ResponseWriter, *http.Request) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		Fail(w, err)
	}
}

// NotFound answers a request that fits no route.
var NotFound = Handler(func(_ http.ResponseWriter, r *http.Request) error {
	return Errorf(http.StatusNotFound, "NOT_FOUND", "There is no route for %s %.200s.", r.Method, r.URL.Path)
})
