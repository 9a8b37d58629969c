package store

import (
	"fmt"
	"strings"
	"time"
)

// Schedule is a set of names, ordered by when each is due. Its value is its key prefix.
type Schedule string

// Appointment is one name in a schedule.
type Appointment struct {
	At   time.Time
	Name string
}

const scheduleKey = "%s/%016d/%s"

func (s Schedule) key(a Appointment) string {
	return fmt.Sprintf(scheduleKey, s, max(a.At.UnixMilli(), 0), a.Name)
}

// Add puts a name in the schedule.
func (s Schedule) Add(tx *Tx, a Appointment) { tx.Save(s.key(a), Raw("1")) }

// Remove takes a name out. It needs the time that the name was added with.
func (s Schedule) Remove(tx *Tx, a Appointment) { tx.Delete(s.key(a)) }

// Due lists the first names that are due from since to now. A caller that
// knows of nothing earlier than since is spared the keys removed before it.
func (s Schedule) Due(from Snapshot, since, now time.Time, limit int) (due []Appointment, err error) {
	err = Visit(from, string(s)+"/", s.key(Appointment{At: since}), func(key string, _ []byte) error {
		var millis int64
		when, name, _ := strings.Cut(key[len(s)+1:], "/")
		if _, err := fmt.Sscanf(when, "%d", &millis); err != nil {
			return fmt.Errorf("the stored key %q is damaged", key)
		} else if millis > now.UnixMilli() || len(due) == limit {
			return ErrStop
		}
		due = append(due, Appointment{time.UnixMilli(millis), name})
		return nil
	})
	return due, err
}
