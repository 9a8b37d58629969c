package ledger

import (
	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Channel is what one task has put into one payment channel.
type Channel struct {
	// Counted is all that the task was charged for it: its deposits, and
	// whatever its vouchers claimed beyond them.
	Counted decision.Money `json:"counted"`
	// Total is the highest voucher that has left.
	Total decision.Money `json:"total"`
}

// After is the channel once a deposit, which may be zero, and a voucher for a
// running total have left.
func (c Channel) After(deposit, total decision.Money) Channel {
	return Channel{Counted: c.Counted.Add(deposit).Max(total), Total: c.Total.Max(total)}
}

func channelKey(account Account, id string) string { return account.taskKey() + "/channel/" + id }

// FindChannel reads a channel. One that the task has not used is empty.
func FindChannel(tx *store.Tx, account Account, id string) (Channel, error) {
	channel, _, err := store.Load[Channel](tx, channelKey(account, id))
	return channel, err
}

// SaveChannel files a channel.
func SaveChannel(tx *store.Tx, account Account, id string, channel Channel) {
	tx.Save(channelKey(account, id), channel)
}
