package action

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/safe4-proxy/safe4/internal/store"
)

// This process wakes for its own jobs. The watch finds those that a crash, a
// failed write or another replica left behind.
const (
	// A glance reads only the last moments of the schedule, which spares it the
	// deleted keys before them. A sweep reads all.
	glanceEvery = 500 * time.Millisecond
	glanceBack  = 2 * time.Second
	sweepEvery  = 30 * time.Second
	expiryBatch = 200
	unlimited   = -1
	// longestLease reaches past every lease.
	longestLease = 365 * 24 * time.Hour
)

func (d *Dispatcher) watch() {
	for swept := (time.Time{}); ; {
		var err error
		if time.Since(swept) < sweepEvery {
			err = d.glance(d.stopping)
		} else if err = d.Sweep(d.stopping); err == nil {
			swept = time.Now()
		}
		if err != nil && d.stopping.Err() == nil {
			d.log.Error("looking for actions that are due", "error", err)
		}
		select {
		case <-time.After(glanceEvery):
		case <-d.stopping.Done():
			return
		}
	}
}

func (d *Dispatcher) glance(ctx context.Context) error {
	now := d.current().firewall.Time()
	return errors.Join(d.offerDue(ctx, attemptsDue, now.Add(-glanceBack), now), d.thaw(ctx))
}

// Sweep puts in line all that is due or lost, and deletes the actions whose time is up.
func (d *Dispatcher) Sweep(ctx context.Context) error {
	d.mu.Lock()
	clear(d.frozen) // they are due, so they come back unless they were cancelled
	d.mu.Unlock()
	now := d.current().firewall.Time()
	lostBefore := now
	err := d.store.Peek(ctx, func(tx *store.Tx) error {
		if !tx.Shared() {
			lostBefore = now.Add(longestLease)
		}
		return nil
	})
	return errors.Join(err, d.offerDue(ctx, leases, time.Time{}, lostBefore), d.offerDue(ctx, attemptsDue, time.Time{}, now), d.expire(ctx, now))
}

func (d *Dispatcher) due(ctx context.Context, schedule store.Schedule, since, until time.Time, limit int) (due []store.Appointment, err error) {
	err = d.store.Read(ctx, func(snapshot store.Snapshot) error {
		due, err = schedule.Due(snapshot, since, until, limit)
		return err
	})
	return due, err
}

func (d *Dispatcher) offerDue(ctx context.Context, schedule store.Schedule, since, until time.Time) error {
	due, err := d.due(ctx, schedule, since, until, unlimited)
	for _, appointment := range due {
		d.offer(parseTicket(appointment.Name))
	}
	return err
}

func (d *Dispatcher) expire(ctx context.Context, now time.Time) error {
	for since := (time.Time{}); ; {
		due, err := d.due(ctx, expiries, since, now, expiryBatch)
		if err != nil || len(due) == 0 {
			return err
		}
		err = d.store.Update(ctx, func(tx *store.Tx) (err error) {
			for _, appointment := range due {
				err = cmp.Or(err, expire(tx, appointment))
			}
			return err
		})
		if err != nil {
			return err
		}
		since = due[len(due)-1].At
	}
}
