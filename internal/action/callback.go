package action

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// tellAttempts is how often a callback or a notice is tried.
const tellAttempts = 8

func jsonPost(argument, address string) (r request, err error) {
	r = request{method: http.MethodPost, header: http.Header{"Content-Type": {jsonType}}}
	r.url, r.hostHeader, err = parseTarget(argument, address)
	return r, err
}

// checkCallback keeps a callback, which no human sees, from going where one must approve.
func (q *Queue) checkCallback(caller Caller, address string) error {
	if address == "" {
		return nil
	}
	r, err := jsonPost("callback", address)
	if err == nil && q.access(caller.Agent, kindCallback, &r).NeedsApproval {
		err = reply.Invalid("callback names a route that needs an operator's approval. Send that request as an action.")
	}
	return err
}

// queueCallback has an action's end told, in the transaction that ends it.
func (q *Queue) queueCallback(tx *store.Tx, ended *job) error {
	s, err := load(tx, ended.ID)
	if err != nil {
		return err
	}
	r, err := s.callbackTarget()
	if err != nil {
		return err
	}
	j := newJob(kindCallback, ended.UpdatedAt)
	j.Agent, j.TaskID, j.CallbackOf, j.Retries = ended.Agent, ended.TaskID, ended.ID, tellAttempts
	j.Method, j.Host, j.Destination = r.method, r.url.Host, recordedURL(&r)
	return q.move(tx, j, step{to: Pending, actor: byDelivery})
}

func (s *stored) callbackTarget() (request, error) {
	spec, err := s.spec()
	if err != nil {
		return request{}, err
	}
	return jsonPost("callback", spec.Callback)
}

// callback is the request that tells of the action's end.
func (s *stored) callback() (request, error) {
	r, err := s.callbackTarget()
	if err != nil {
		return r, err
	}
	a, err := s.viewForOthers()
	if err == nil {
		r.body, err = json.Marshal(a, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	}
	return r, err
}
