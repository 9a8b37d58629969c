package store

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Tx is one caller's part of a shared commit. It sees the writes of the callers
// before it. Records stay decoded until the commit, so a counter that every
// payment touches is read and written once for the whole batch.
type Tx struct {
	base    Snapshot
	records map[string]record
	// undo takes back the current caller's writes if it fails.
	undo []undoStep
	// size is a rough count of the bytes that the batch will write.
	size   int
	shared bool
}

// Shared reports whether other processes may be at work on the same store.
func (tx *Tx) Shared() bool { return tx.shared }

type record struct {
	value any // nil when absent
	dirty bool
}

type undoStep struct {
	key    string
	before record
	known  bool
}

// Raw is a value that is stored byte for byte. All others are stored as JSON.
type Raw []byte

// recordSize stands for the size of a record that is not encoded yet.
const recordSize = 256

// Load reads the record at key, or the zero T if there is none. A slice or map
// inside it is shared: replace it, and never change it in place.
func Load[T any](tx *Tx, key string) (value T, found bool, err error) {
	if held, known := tx.records[key]; known {
		value, found = held.value.(T)
		return value, found, nil
	}
	value, found, err = Read[T](tx.base, key)
	if found {
		tx.records[key] = record{value: value}
	} else if err == nil {
		tx.records[key] = record{}
	}
	return value, found, err
}

// Read is Load for a snapshot.
func Read[T any](from Snapshot, key string) (value T, found bool, err error) {
	data, err := from.Get(key)
	if err != nil || data == nil {
		return value, false, err
	}
	if raw, ok := any(&value).(*Raw); ok {
		*raw = data
	} else if err := json.Unmarshal(data, &value); err != nil {
		return value, false, fmt.Errorf("the stored record %q is damaged: %w", key, err)
	}
	return value, true, nil
}

// Save writes a record. Pass a value, not a pointer to one.
func (tx *Tx) Save(key string, value any) {
	before, known := tx.records[key]
	tx.undo = append(tx.undo, undoStep{key, before, known})
	tx.records[key] = record{value: value, dirty: true}
	if raw, ok := value.(Raw); ok {
		tx.size += len(raw)
	}
	if !before.dirty {
		tx.size += recordSize
	}
}

// Delete removes a record.
func (tx *Tx) Delete(key string) { tx.Save(key, nil) }

// run applies one caller's writes whole or not at all.
func (tx *Tx) run(work func(*Tx) error) (err error) {
	tx.undo = tx.undo[:0]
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
	for i := len(tx.undo) - 1; i >= 0; i-- {
		if step := tx.undo[i]; step.known {
			tx.records[step.key] = step.before
		} else {
			delete(tx.records, step.key)
		}
	}
}

func (tx *Tx) writes() ([]Write, error) {
	writes := make([]Write, 0, len(tx.records))
	for key, held := range tx.records {
		if !held.dirty {
			continue
		}
		write := Write{Key: key}
		switch value := held.value.(type) {
		case nil:
		case Raw:
			write.Value = value
		default:
			var err error
			if write.Value, err = json.Marshal(value, jsontext.AllowInvalidUTF8(true)); err != nil {
				return nil, fmt.Errorf("encoding the record %q: %w", key, err)
			}
		}
		writes = append(writes, write)
	}
	return writes, nil
}
