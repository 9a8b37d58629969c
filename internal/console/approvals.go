package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Approvals is the answer of GET /v1/approvals.
type Approvals = List[*approval.Approval]

// ApproveRequest is the body of POST /v1/approvals/{id}/approve.
type ApproveRequest struct {
	// Scope is once, the default, or task.
	Scope string `json:"scope,omitempty"`
}

// shown is an approval as operators see it: as it stands now, and without the
// hashes that bind it.
func (c *Console) shown(held *approval.Approval) *approval.Approval {
	if held == nil {
		return nil
	}
	shown := *held
	shown.Status, shown.Binding, shown.Seller = held.StatusAt(c.Firewall.Time()), "", ""
	return &shown
}

func (c *Console) listApprovals(r *http.Request) (Approvals, error) {
	return c.approvalsUpTo(r, maxPage)
}

// approvalsUpTo lists those that are pending oldest first, as a queue, and all
// others newest first.
func (c *Console) approvalsUpTo(r *http.Request, most int) (Approvals, error) {
	q := queryOf(r)
	status := choose(q, "status", "pending", "approved", "used", "rejected", "cancelled", "expired", "all")
	filter := approval.Filter{
		Status: approval.Status(strings.TrimPrefix(cmp.Or(status, "pending"), "all")),
		Kind:   choose(q, "kind", approval.Purchase, approval.Request, approval.Action),
		Agent:  q.text("agent"), TaskID: q.text("task_id"),
	}
	after, limit := q.text("after"), min(q.limit(), most)
	if err := q.done(); err != nil {
		return Approvals{}, err
	}
	return c.approvals(r.Context(), filter, after, limit)
}

func (c *Console) approvals(ctx context.Context, filter approval.Filter, after string, limit int) (list Approvals, err error) {
	err = c.Books.Store.Read(ctx, func(snapshot store.Snapshot) error {
		ids, err := approval.List(snapshot, filter, c.Firewall.Time())
		if err != nil {
			return err
		}
		list.Total = len(ids)
		direction := 1
		if filter.Status != approval.Pending {
			direction = -1
			slices.Reverse(ids)
		}
		if after != "" {
			ids = slices.DeleteFunc(ids, func(id string) bool { return direction*approval.CompareIDs(id, after) <= 0 })
		}
		for _, id := range ids[:min(limit, len(ids))] {
			held, err := approval.Read(snapshot, id)
			if err != nil {
				return err
			}
			if list.Data = append(list.Data, c.shown(held)); len(ids) > limit {
				list.Next = id
			}
		}
		return nil
	})
	return list, err
}

func (c *Console) getApproval(r *http.Request) (*approval.Approval, error) {
	held, err := c.Firewall.AwaitApproval(r.Context(), r.PathValue("id"), 0)
	return c.shown(held), err
}

func (c *Console) approve(r *http.Request) (*approval.Approval, error) {
	var request ApproveRequest
	if err := readJSON(r, &request, true); err != nil {
		return nil, err
	}
	return c.resolve(r, approval.Approved, request.Scope)
}

func (c *Console) reject(r *http.Request) (*approval.Approval, error) {
	if err := readJSON(r, &struct{}{}, true); err != nil {
		return nil, err
	}
	return c.resolve(r, approval.Rejected, "")
}

func (c *Console) resolve(r *http.Request, status approval.Status, scope string) (*approval.Approval, error) {
	held, err := c.Firewall.Resolve(r.Context(), r.PathValue("id"), status, scope, actorOf(r))
	return c.shown(held), err
}
