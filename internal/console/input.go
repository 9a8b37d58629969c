package console

import (
	"bytes"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/internal/reply"
)

const (
	maxBodyBytes         = 128 << 10
	defaultPage, maxPage = 100, 1000
)

// readJSON is strict, because a member that is left out means "everything" or
// "no limit". So one that is misspelt, null or blank must not pass for that.
func readJSON(r *http.Request, into any, optional bool) error {
	body, err := reply.ReadBody(r, maxBodyBytes)
	if err != nil || len(body) == 0 && optional {
		return err
	}
	var members map[string]any
	if err := json.Unmarshal(body, &members); !bytes.HasPrefix(body, []byte("{")) {
		return reply.Invalid("The body must be a JSON object, such as {}.")
	} else if err != nil {
		return reply.Invalid("The body is not valid JSON: %.300v.", err)
	}
	for name, value := range members {
		if text, isText := value.(string); value == nil || isText && strings.TrimSpace(text) == "" {
			return reply.Invalid("%.80q is empty: give it a value, or leave it out.", name)
		}
	}
	err = json.Unmarshal(body, into, json.RejectUnknownMembers(true))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		name := strings.TrimPrefix(string(bad.JSONPointer), "/")
		switch {
		case errors.Is(err, json.ErrUnknownName):
			return reply.Invalid("This route has no field %.80q.", name)
		case bad.Err != nil:
			return reply.Invalid("%s: %.300v.", name, bad.Err)
		}
		return reply.Invalid("%s has the wrong type: it must be a %s.", name, bad.GoType)
	}
	return err
}

// noQuery refuses what a caller may take for a filter, or for an argument.
func noQuery(route reply.Handler) reply.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.URL.RawQuery != "" {
			return reply.Invalid("This route takes no query. Where it has arguments, they go in a JSON body.")
		}
		return route(w, r)
	}
}

// query reads a URL's parameters, and keeps the first thing wrong with them.
type query struct {
	unread url.Values
	err    error
}

func queryOf(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		err = reply.Invalid("The query cannot be read: %v.", err)
	}
	return &query{values, err}
}

func (q *query) fail(format string, args ...any) {
	if q.err == nil {
		q.err = reply.Invalid(format, args...)
	}
}

func (q *query) text(name string) string {
	defer q.unread.Del(name)
	if len(q.unread[name]) > 1 {
		q.fail("%s is given more than once.", name)
	}
	return strings.TrimSpace(q.unread.Get(name))
}

// choose reads one of some words, or "".
func choose[Word ~string](q *query, name string, choices ...Word) Word {
	chosen := Word(strings.ToLower(q.text(name)))
	if chosen != "" && !slices.Contains(choices, chosen) {
		q.fail("%s must be one of %v.", name, choices)
	}
	return chosen
}

func (q *query) number(name string, fallback uint64) uint64 {
	text := q.text(name)
	if text == "" {
		return fallback
	}
	value, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		q.fail("%s must be a whole number.", name)
	}
	return value
}

func (q *query) limit() int { return int(min(q.number("limit", defaultPage), maxPage)) }

// done also refuses a parameter that nothing has read: a misspelt filter would
// otherwise give the figures of everything.
func (q *query) done() error {
	for _, name := range slices.Sorted(maps.Keys(q.unread)) {
		q.fail("This route has no parameter %.80q.", name)
	}
	return q.err
}
