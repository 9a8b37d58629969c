package console

import (
	"net/http"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Actions is the answer of GET /v1/actions.
type Actions = List[*action.Action]

func (c *Console) listActions(r *http.Request) (Actions, error) {
	return c.actionsUpTo(r, action.MaxLimit)
}

func (c *Console) actionsUpTo(r *http.Request, most int) (list Actions, err error) {
	q := queryOf(r)
	filter := action.Filter{Agent: q.text("agent"), Status: choose(q, "status", action.Statuses[:]...), Before: q.text("before")}
	filter.Limit = min(q.limit(), most)
	if err := q.done(); err != nil {
		return list, err
	}
	err = c.Books.Store.Read(r.Context(), func(snapshot store.Snapshot) error {
		page, err := action.List(snapshot, filter)
		list = Actions{Data: page.Data[:min(len(page.Data), filter.Limit)], Total: page.Total}
		count := len(list.Data)
		if err != nil || count == 0 || count < filter.Limit || count == list.Total {
			return err
		}
		if list.Next = list.Data[count-1].ID; filter.Before == "" {
			return nil
		}
		// Past the first page, the total does not show whether any are left.
		filter.Before, filter.Limit = list.Next, 1
		if page, err = action.List(snapshot, filter); len(page.Data) == 0 {
			list.Next = ""
		}
		return err
	})
	return list, err
}

func (c *Console) getAction(r *http.Request) (found *action.Action, err error) {
	err = c.Books.Store.Read(r.Context(), func(snapshot store.Snapshot) error {
		found, err = action.Read(snapshot, r.PathValue("id"))
		return err
	})
	return found, err
}
