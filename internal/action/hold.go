package action

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// reasonsToHold lists why a new action needs a human. Each retry is judged anew.
func reasonsToHold(d *draft, j *job) (reasons []decision.Check) {
	add := func(applies bool, reason string) {
		if applies {
			reasons = append(reasons, decision.Check{Name: "approval", Outcome: decision.Ask, Code: decision.ApprovalRequired, Reason: reason})
		}
	}
	add(j.Doubted, "It repeats a request that got no answer and may have been carried out. Check at the service first.")
	add(j.Rejected, "It repeats a request that an operator rejected.")
	add(d.gated, "The operator's rules need a human to approve this request.")
	add(d.spec.Approve, "The agent asked for approval.")
	return reasons
}

// hold opens the approval that a new action needs, if it needs one.
func (q *Queue) hold(tx *store.Tx, d *draft, j *job) (*approval.Approval, error) {
	reasons := reasonsToHold(d, j)
	if reasons == nil {
		return nil, nil
	} else if len(d.request.body) > proxy.MaxHeldBodyBytes {
		return nil, tooLarge("This action needs a human's approval, and so its body may have at most %d KiB.", proxy.MaxHeldBodyBytes>>10)
	}
	j.AgentMayApprove = !d.gated && !j.Rejected && !q.settings.OperatorsOnly && (d.spec.Approve || q.settings.NoOperators)
	question := &approval.Approval{
		ID: j.ID, Kind: approval.Action, Agent: j.Agent, TaskID: j.TaskID, Method: j.Method, Destination: j.Destination,
		URL: redact.Parameters(d.request.address()), Headers: slices.Sorted(maps.Keys(d.spec.Headers)),
		Body: redact.Credentials(string(d.request.body)), Reasons: reasons, AgentMayApprove: j.AgentMayApprove,
	}
	if task := d.caller.Agent.Rules.Task; task != nil {
		question.Task = task.Text
	}
	if j.Paid {
		question.URL, question.Body = "", redact.Text(question.Body)
	}
	err := q.firewall.OpenApproval(tx, question)
	if errors.Is(err, approval.ErrTooMany) {
		err = reply.Errorf(http.StatusTooManyRequests, "TOO_MANY_APPROVALS",
			"This agent has %d actions awaiting approval, which is the limit.", approval.MaxPending[approval.Action])
	}
	return question, err
}

// resolve answers an action's approval for its agent. That moves the action.
func (q *Queue) resolve(tx *store.Tx, id string, status approval.Status, caller Caller) error {
	held, err := approval.Find(tx, id)
	if held == nil {
		return cmp.Or(err, fmt.Errorf("the held action %s has no approval", id))
	}
	return q.firewall.ResolveIn(tx, held, status, "", caller.actor())
}

// decided moves a held action, in the transaction that ends its approval.
func (q *Queue) decided(tx *store.Tx, held *approval.Approval, actor firewall.Actor) error {
	j, found, err := store.Load[job](tx, jobKey(held.ID))
	if !found {
		return cmp.Or(err, errNoAction(held.ID))
	}
	next := step{to: Cancelled, actor: actor}
	switch held.Status {
	case approval.Approved:
		next.to, j.OperatorApproved = Pending, !strings.HasPrefix(actor.By, agentActor)
	case approval.Rejected:
		j.Rejected, j.Error = true, &Failure{Source: FromApproval, Message: "An operator rejected it."}
	case approval.Expired:
		j.Error = &Failure{Source: FromApproval, Message: "Nobody approved it in time."}
	}
	return q.move(tx, &j, next)
}
