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

// summary is the members of an approval that a Filter reads. It is filed for
// each that is pending, so that listing those takes one scan.
type summary struct {
	Kind      Kind      `json:"kind"`
	Status    Status    `json:"status"`
	Agent     string    `json:"agent"`
	TaskID    string    `json:"task_id,omitempty"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Waiting visits the pending approvals.
func Waiting(from store.Snapshot, visit func(id string) error) error {
	return store.Visit(from, pendingPrefix, "", func(key string, _ []byte) error { return visit(key[len(pendingPrefix):]) })
}

// List returns the ids of the approvals that fit a filter, oldest first.
func List(from store.Snapshot, filter Filter, now time.Time) (ids []string, err error) {
	prefix := recordPrefix
	if filter.Status == Pending {
		prefix = pendingPrefix
	}
	err = from.Scan(prefix, "", func(key string, record []byte) (err error) {
		id := key[len(prefix):]
		if string(record) == "1" { // an older safe4 filed no summary
			record, err = from.Get(recordPrefix + id)
		}
		if filter.fits(record, now) {
			ids = append(ids, id)
		}
		return err
	})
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
