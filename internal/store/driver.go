package store

import (
	"context"
	"errors"
)

// LogPrefix starts the keys that are added in order, and are most of the data. A
// driver may lay them out for that.
const LogPrefix = "audit/"

// Driver is an ordered key-value database. It holds no rule of safe4's.
type Driver interface {
	// Begin starts the one write transaction. No other writer, in any process,
	// changes the database until it ends or, unless this is a SharedDriver, ever.
	Begin(ctx context.Context) (DriverTx, error)
	// Snapshot starts a consistent read that blocks no writer.
	Snapshot(ctx context.Context) (Snapshot, error)
	Close() error
}

// SharedDriver is a database on a server, which other processes use too.
type SharedDriver interface {
	Driver
	// BeginReading is Begin, and fetches these keys in the same round trip.
	BeginReading(ctx context.Context, keys []string) (DriverTx, error)
}

// Snapshot is the database at one moment.
type Snapshot interface {
	// Get returns nil for a key that is not there.
	Get(key string) ([]byte, error)
	// Scan visits the keys with the prefix in order, starting at the first that
	// is not below from. The value is valid only during the visit, and an error
	// from visit ends the scan and is returned.
	Scan(prefix, from string, visit func(key string, value []byte) error) error
	// Release ends the snapshot. It is safe after a commit.
	Release()
}

// DriverTx is a snapshot that may be written once.
type DriverTx interface {
	Snapshot
	// Commit applies all the writes or none, and returns nil only once they
	// are on disk. An error does not prove that nothing was written. It
	// may keep values, except those of the log.
	Commit(writes []Write) error
}

// Write sets a key, or deletes it when Value is nil.
type Write struct {
	Key   string
	Value []byte
	// Passing says that the value will soon be replaced. A driver may keep the old
	// values of such a key for good, so they hold no secret.
	Passing bool
	// Fresh says that the database does not have the key.
	Fresh bool
}

// ErrStop ends a Scan early. Visit and Schedule.Due do not return it.
var ErrStop = errors.New("the scan has enough")

// Visit is Scan for a visitor that may return ErrStop.
func Visit(from Snapshot, prefix, start string, visit func(key string, value []byte) error) error {
	if err := from.Scan(prefix, start, visit); !errors.Is(err, ErrStop) {
		return err
	}
	return nil
}
