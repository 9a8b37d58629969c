package selling

import (
	"context"
	"time"

	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	watchEvery = 5 * time.Second
	// watchSpan bounds the looks at a payment that was signed for years.
	watchSpan  = time.Hour
	watchBatch = 1000
)

// watched holds each sale until its next look.
const watched = store.Schedule("sale-watch")

// Run looks after sales in doubt until the context ends.
func (s *Seller) Run(ctx context.Context) {
	defer s.facilitator.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchEvery):
		}
		if err := s.Watch(ctx); err != nil && ctx.Err() == nil && s.Firewall.Log != nil {
			s.Firewall.Log.Error("looking at sales in doubt", "error", err)
		}
	}
}

// Watch notes which payments in doubt have been cashed, while a facilitator can
// still tell. So a buyer may come back long after its payment has expired. It
// cashes nothing: a buyer that has gone should not pay.
func (s *Seller) Watch(ctx context.Context) error {
	var due []store.Appointment
	err := s.Firewall.Store.Read(ctx, func(snapshot store.Snapshot) (err error) {
		due, err = watched.Due(snapshot, time.Time{}, s.Firewall.Time(), watchBatch)
		return err
	})
	for _, appointment := range due {
		if err != nil {
			break
		}
		err = s.look(ctx, appointment)
	}
	return err
}

func (s *Seller) look(ctx context.Context, appointment store.Appointment) error {
	var seen sale
	err := s.Firewall.Store.Read(ctx, func(snapshot store.Snapshot) (err error) {
		seen, _, err = store.Read[sale](snapshot, saleKey(appointment.Name))
		return err
	})
	if err != nil {
		return err
	}
	var used bool
	if seen.State == settling && seen.LeaseUntil <= s.Firewall.Time().UnixMilli() {
		used, _ = s.isUsed(ctx, seen.Open) // with no answer, the next look asks again
	}
	return s.Firewall.Store.Update(ctx, func(tx *store.Tx) error {
		watched.Remove(tx, appointment)
		current, _, err := store.Load[sale](tx, saleKey(appointment.Name))
		switch now := s.Firewall.Time(); {
		case current.State != settling:
		case used:
			open := *current.Open
			open.Used, current.Open = true, &open
			current.save(tx)
		case now.Before(current.Open.Expiry) && now.Sub(current.Open.Since) < watchSpan:
			watched.Add(tx, store.Appointment{At: now.Add(watchEvery), Name: appointment.Name})
		}
		return err
	})
}
