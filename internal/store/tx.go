package store

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Tx is one caller's part of a shared commit. It sees the writes of the callers
// before it. Records stay decoded, so a counter that every payment touches is
// encoded once for the whole batch.
type Tx struct {
	base    Snapshot
	records recent
	// changed and staged are what the batch will write, and size a rough count of its bytes.
	changed []*record
	staged  []Write
	size    int
	shared  bool
	// The log is most of what is written, so its memory is used again by each batch.
	logText []byte
	value   bytes.Buffer

	// undo and start take back the current caller's writes if it fails.
	undo  []undoStep
	start struct{ changed, staged, size int }
}

// Shared reports whether other processes may be at work on the same store.
func (tx *Tx) Shared() bool { return tx.shared }

type undoStep struct {
	held   *record
	before record
	known  bool
}

// Raw is a value that is stored byte for byte. All others are stored as JSON.
type Raw []byte

// recordSize stands for the size of a record that is not encoded yet.
const recordSize = 256

// Load reads the record at key, or the zero T if there is none. A slice or map
// inside it is shared with later transactions: replace it, and never change it in place.
func Load[T any](tx *Tx, key string) (value T, found bool, err error) {
	if held := tx.records.find(key); held != nil {
		if value, found = held.value.(T); found || held.value == nil {
			return value, found, nil
		} else if held.dirty {
			return value, false, fmt.Errorf("the record %q was saved as %T and is read as %T", key, held.value, value)
		}
		tx.records.drop(held)
	}
	data, err := tx.base.Get(key)
	if err == nil {
		value, found, err = decode[T](key, data)
	}
	if found {
		tx.records.keep(&record{key: key, value: value, bytes: len(data)})
	} else if err == nil {
		tx.records.keep(&record{key: key, fresh: true})
	}
	return value, found, err
}

// Read is Load for a snapshot.
func Read[T any](from Snapshot, key string) (value T, found bool, err error) {
	data, err := from.Get(key)
	if err != nil {
		return value, false, err
	}
	return decode[T](key, data)
}

func decode[T any](key string, data []byte) (_ T, found bool, err error) {
	var zero T
	if data == nil {
		return zero, false, nil
	}
	value := new(T)
	if raw, ok := any(value).(*Raw); ok {
		*raw = data
	} else if err := json.Unmarshal(data, value); err != nil {
		return zero, false, fmt.Errorf("the stored record %q is damaged: %w", key, err)
	}
	return *value, true, nil
}

// Save writes a record. Pass a value, not a pointer to one, and change no slice
// or map inside it afterwards.
func (tx *Tx) Save(key string, value any) { tx.save(key, value) }

// SaveOften is Save for a record that most payments change, and that holds no
// secret: see Write.Passing.
func (tx *Tx) SaveOften(key string, value any) { tx.save(key, value).passing = true }

// SaveLast is Save for a record that is not expected to be loaded again soon.
func (tx *Tx) SaveLast(key string, value any) { tx.save(key, value).done = true }

func (tx *Tx) save(key string, value any) *record {
	held := tx.records.find(key)
	known := held != nil
	if !known {
		held = &record{key: key}
		tx.records.keep(held)
	}
	tx.undo = append(tx.undo, undoStep{held, *held, known})
	raw, isRaw := value.(Raw)
	if tx.size += len(raw); !held.dirty {
		tx.changed, tx.size = append(tx.changed, held), tx.size+recordSize
	}
	held.value, held.dirty, held.passing, held.done = value, true, false, isRaw
	return held
}

// Delete removes a record.
func (tx *Tx) Delete(key string) { tx.Save(key, nil) }

// Log adds a record at the end of those with LogPrefix. Only snapshots read it.
// Write adds the value to an empty buffer, which it must not keep.
func (tx *Tx) Log(key string, write func(value *bytes.Buffer) error) error {
	tx.value.Reset()
	if err := write(&tx.value); err != nil {
		return err
	}
	start := len(tx.logText)
	tx.logText = append(tx.logText, tx.value.Bytes()...)
	tx.staged, tx.size = append(tx.staged, Write{Key: key, Value: slices.Clip(tx.logText[start:])}), tx.size+tx.value.Len()+recordSize
	return nil
}

// run applies one caller's writes whole or not at all.
func (tx *Tx) run(work func(*Tx) error) (err error) {
	clear(tx.undo)
	tx.undo, tx.start.changed, tx.start.staged, tx.start.size = tx.undo[:0], len(tx.changed), len(tx.staged), tx.size
	defer func() {
		// A panic here would otherwise end the writer, and every payment with it.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a transaction panicked: %v", cause)
		}
		if err != nil {
			tx.rollBack()
		}
	}()
	return work(tx)
}

func (tx *Tx) rollBack() {
	for _, step := range slices.Backward(tx.undo) {
		if *step.held = step.before; !step.known {
			tx.records.drop(step.held)
		}
	}
	tx.changed, tx.staged, tx.size = tx.changed[:tx.start.changed], tx.staged[:tx.start.staged], tx.start.size
}

// writes encodes the records that have changed, and returns them after the log's.
func (tx *Tx) writes() ([]Write, error) {
	for _, held := range tx.changed {
		data, err := encode(held.value)
		if err != nil {
			return nil, fmt.Errorf("encoding the record %q: %w", held.key, err)
		}
		tx.records.resize(held, len(data))
		tx.staged = append(tx.staged, Write{held.key, data, held.passing, held.fresh})
	}
	return tx.staged, nil
}

func encode(value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case Raw:
		return value, nil
	}
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true))
}

// endBatch keeps the records for the next batch, if they are what the database holds.
func (tx *Tx) endBatch(committed bool) {
	for _, held := range tx.changed {
		if held.dirty, held.fresh = false, held.value == nil; held.done {
			tx.records.drop(held)
		}
	}
	if tx.records.age(); !committed || tx.shared {
		tx.records = recent{}
	}
	tx.changed, tx.staged, tx.size = slices.Delete(tx.changed, 0, len(tx.changed)), slices.Delete(tx.staged, 0, len(tx.staged)), 0
	tx.logText = tx.logText[:0]
}
