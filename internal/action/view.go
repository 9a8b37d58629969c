package action

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// maxIDBytes keeps text that can be no id from being used as a key.
const maxIDBytes = 64

// stored is an action as the store has it. It is decoded outside the
// transaction, where nobody waits.
type stored struct {
	job
	request, response store.Raw
}

func errNoAction(id string) error {
	return reply.Errorf(http.StatusNotFound, "NOT_FOUND", "There is no action %.80q.", id)
}

func isNotFound(err error) bool {
	return err != nil && reply.AsError(err).Status == http.StatusNotFound
}

func load(tx *store.Tx, id string) (s stored, err error) {
	if len(id) > maxIDBytes {
		return s, errNoAction(id)
	} else if s.job, _, err = store.Load[job](tx, jobKey(id)); s.Kind != kindAction {
		return s, cmp.Or(err, errNoAction(id))
	}
	if s.request, _, err = store.Load[store.Raw](tx, requestKey(id)); err == nil && s.Attempts > 0 {
		s.response, _, err = store.Load[store.Raw](tx, responseKey(id))
	}
	return s, err
}

func read(from store.Snapshot, id string) (s stored, err error) {
	if len(id) > maxIDBytes {
		return s, errNoAction(id)
	} else if s.job, _, err = store.Read[job](from, jobKey(id)); s.Kind != kindAction {
		return s, cmp.Or(err, errNoAction(id))
	}
	if s.request, err = from.Get(requestKey(id)); err == nil {
		s.response, err = from.Get(responseKey(id))
	}
	return s, err
}

func (s *stored) spec() (spec Spec, err error) {
	if err := json.Unmarshal(s.request, &spec); err != nil {
		return spec, fmt.Errorf("the stored request of %s is damaged: %w", s.ID, err)
	}
	return spec, nil
}

func (s *stored) outgoing() (request, error) {
	spec, err := s.spec()
	if err != nil {
		return request{}, err
	}
	return spec.request()
}

// view is the action with its credentials masked, and then whatever else is asked for.
func (s *stored) view(masks ...func(*Spec)) (*Action, error) {
	spec, err := s.spec()
	spec.maskCredentials()
	for _, mask := range masks {
		mask(&spec)
	}
	a := &Action{
		ID: s.ID, Status: s.Status, Agent: s.Agent, TaskID: s.TaskID, URL: spec.URL, Method: s.Method, Body: spec.Body,
		Headers: map[string]string{}, Dedupe: spec.Dedupe, Callback: spec.Callback, Attempts: s.Attempts, Retries: s.Retries,
		Actions: append([]string{}, verbs[s.Status]...), RetryOf: s.RetryOf, RetriedAs: s.RetriedAs,
		ResponseCode: s.ResponseCode, ResponseBody: strings.ToValidUTF8(string(s.response), "\uFFFD"), ResponseTruncated: s.Truncated,
		DurationMS: s.DurationMS, Error: s.Error, CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt,
	}
	for name := range spec.Headers {
		a.Headers[name] = redact.Mask
	}
	switch {
	case s.Status == AwaitingApproval && !s.AgentMayApprove:
		a.NeedsOperator, a.Actions = true, slices.DeleteFunc(a.Actions, func(verb string) bool { return verb == verbApprove })
	case s.Status == Pending:
		a.NextAttemptAt = s.Due
	case s.Status.Finished():
		a.FinishedAt = s.UpdatedAt
	}
	return a, err
}

// viewForOthers also leaves out a signed payment.
func (s *stored) viewForOthers(masks ...func(*Spec)) (*Action, error) {
	if s.Paid {
		masks = append(masks, (*Spec).maskPayment)
	}
	return s.view(masks...)
}

// Read returns any agent's action for an operator, with all that may be a credential taken out.
func Read(from store.Snapshot, id string) (*Action, error) {
	s, err := read(from, id)
	if err != nil {
		return nil, err
	}
	s.response = store.Raw(redact.Text(redact.Credentials(string(s.response))))
	return s.viewForOthers(func(spec *Spec) {
		spec.URL, spec.Callback = redact.URL(spec.URL), redact.URL(spec.Callback)
		spec.maskBody(redact.Body)
	})
}
