package approval_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/store"
)

func TestPendingApprovalsAreListedWithOrWithoutASummary(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	now := d.Time()
	d.must(d.Store.Update(ctx, func(tx *store.Tx) error {
		for _, a := range []approval.Approval{
			{ID: "apr_1", Kind: approval.Purchase, Agent: "a", TaskID: "t", ExpiresAt: now.Add(time.Hour)},
			{ID: "act_2", Kind: approval.Action, Agent: "a", ExpiresAt: now.Add(time.Hour)},
			{ID: "apr_3", Kind: approval.Purchase, Agent: "b", TaskID: "t", ExpiresAt: now.Add(time.Hour)},
			{ID: "apr_4", Kind: approval.Purchase, Agent: "a", TaskID: "t", ExpiresAt: now},
		} {
			if err := approval.Open(tx, &a); err != nil {
				return err
			}
		}
		tx.Save("approval-pending/apr_3", store.Raw("1"))
		return nil
	}))
	for filter, want := range map[approval.Filter]string{
		{}: "[apr_1 act_2 apr_3]", {Agent: "a"}: "[apr_1 act_2]", {TaskID: "t"}: "[apr_1 apr_3]", {Kind: approval.Action}: "[act_2]",
	} {
		filter.Status = approval.Pending
		d.must(d.Store.Read(ctx, func(snapshot store.Snapshot) error {
			ids, err := approval.List(snapshot, filter, now)
			equal(t, fmt.Sprint(filter), fmt.Sprint(ids), want)
			return err
		}))
	}
}
