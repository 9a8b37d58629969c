package action

import (
	"context"
	"maps"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// sender is all that a freeze looks at.
type sender struct{ agent, taskID, host string }

func (j *job) sender() sender { return sender{j.Agent, j.TaskID, j.Host} }

// park sets a frozen job aside, so that waiting costs one look for each sender.
func (d *Dispatcher) park(j *job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.frozen[j.sender()] = append(d.frozen[j.sender()], j.ticket())
}

// thaw puts back in line the jobs whose freeze has been lifted.
func (d *Dispatcher) thaw(ctx context.Context) error {
	d.mu.Lock()
	senders := slices.Collect(maps.Keys(d.frozen))
	d.mu.Unlock()
	for _, from := range senders {
		var halt *decision.Refusal
		err := d.store.Peek(ctx, func(tx *store.Tx) (err error) {
			_, halt, err = d.current().standing(tx, from)
			return err
		})
		if err != nil {
			return err
		} else if halt == nil || halt.Code != decision.Frozen {
			d.mu.Lock()
			thawed := d.frozen[from]
			delete(d.frozen, from)
			d.mu.Unlock()
			d.offer(thawed...)
		}
	}
	return nil
}
