package approval

import (
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/internal/store"
)

// keptFor is how long an approval can still be read after it expires.
const keptFor = 7 * 24 * time.Hour

// due holds each approval until it expires, and then until it is deleted.
const due = store.Schedule("approval-due")

// Due lists approvals whose time to expire, or to be deleted, has come.
func Due(from store.Snapshot, now time.Time, limit int) ([]store.Appointment, error) {
	return due.Due(from, time.Time{}, now, limit)
}

// Retire does what is due for an approval. It returns the approval if that was
// still open, for the caller to mark as expired.
func Retire(tx *store.Tx, appointment store.Appointment) (*Approval, error) {
	due.Remove(tx, appointment)
	a, err := Find(tx, appointment.Name)
	if a == nil {
		return nil, err
	} else if appointment.At.After(a.ExpiresAt) {
		tx.Delete(recordPrefix + a.ID)
		return nil, nil
	}
	due.Add(tx, store.Appointment{At: a.ExpiresAt.Add(keptFor), Name: a.ID})
	if a.Binding != "" {
		ids, _, err := store.Load[[]string](tx, bindingKey(a.Binding))
		if err != nil {
			return nil, err
		}
		if ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == a.ID }); len(ids) > 0 {
			tx.Save(bindingKey(a.Binding), ids)
		} else {
			tx.Delete(bindingKey(a.Binding))
		}
	}
	if a.Status != Pending && a.Status != Approved {
		return nil, nil
	}
	return a, nil
}
