package approval

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/safe4-proxy/safe4/internal/store"
)

// Filter chooses approvals. A field that is empty chooses all.
type Filter struct {
	Status        Status
	Kind          Kind
	Agent, TaskID string
}

// List returns the ids of the approvals that fit a filter, oldest first.
func List(from store.Snapshot, filter Filter, now time.Time) (ids []string, err error) {
	add := func(id string, record []byte) {
		if filter.fits(record, now) {
			ids = append(ids, id)
		}
	}
	if filter.Status == Pending {
		err = Waiting(from, func(id string) error {
			record, err := from.Get(recordPrefix + id)
			add(id, record)
			return err
		})
	} else {
		err = from.Scan(recordPrefix, "", func(key string, record []byte) error {
			add(key[len(recordPrefix):], record)
			return nil
		})
	}
	// Purchases and actions have ids that start differently.
	slices.SortFunc(ids, CompareIDs)
	return ids, err
}

// CompareIDs orders approvals by when they were opened.
func CompareIDs(a, b string) int {
	_, a, _ = strings.Cut(a, "_")
	_, b, _ = strings.Cut(b, "_")
	return strings.Compare(a, b)
}

// fits decodes only what it needs, since a week of approvals can be many.
func (f Filter) fits(record []byte, now time.Time) bool {
	has := func(member, want string) bool { return want == "" || gjson.GetBytes(record, member).Str == want }
	if !has("kind", string(f.Kind)) || !has("agent", f.Agent) || !has("task_id", f.TaskID) {
		return false
	} else if f.Status == "" {
		return true
	}
	known := Approval{Status: Status(gjson.GetBytes(record, "status").Str)}
	if known.Status == Pending || known.Status == Approved {
		known.ExpiresAt = gjson.GetBytes(record, "expires_at").Time()
	}
	return known.StatusAt(now) == f.Status
}
