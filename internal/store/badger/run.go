package badger

import (
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"

	"github.com/safe4-proxy/safe4/internal/store"
)

// A run is neighbouring records of the log, packed under the key of the last.
type run []store.Write

// runBytes ends a run. Reading one entry unpacks about this much.
const runBytes = 60 << 10

func inLog(key string) bool { return strings.HasPrefix(key, store.LogPrefix) }

func (r run) spans(key string) bool { return len(r) > 0 && r[0].Key <= key && key <= r[len(r)-1].Key }

func (r run) find(key string) []byte {
	if at := slices.IndexFunc(r, func(record store.Write) bool { return record.Key == key }); at >= 0 {
		return r[at].Value
	}
	return nil
}

// runAt returns the first run that ends at or after a key of the log. It is empty if none does.
func (t *tx) runAt(key string) (run, error) {
	if last := t.lastRun.Load(); last != nil && last.spans(key) {
		return *last, nil
	}
	items := t.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(store.LogPrefix)})
	defer items.Close()
	for items.Seek([]byte(key)); items.Valid() && erased(items.Item()); {
		items.Next()
	}
	if !items.Valid() {
		return nil, nil
	}
	held, err := readItem(items.Item())
	if err == nil {
		t.lastRun.Store(new(run(held)))
	}
	return held, err
}

// writeLog stages a commit's writes to the log.
func (t *writeTx) writeLog(writes []store.Write) error {
	if extends, err := t.extendLog(writes); err != nil {
		return err
	} else if !extends {
		t.driver.logEnd = ""
		return t.rewriteLog(writes)
	}
	first, bytes := 0, 0
	for i, write := range writes {
		if bytes += len(write.Value); bytes >= runBytes || i == len(writes)-1 {
			if err := t.driver.packer.set(t.txn, write.Key, writes[first:i+1]); err != nil {
				return err
			}
			first, bytes = i+1, 0
		}
	}
	return nil
}

// extendLog reports whether writes only add to the log's end, in order, and moves that end.
func (t *writeTx) extendLog(writes []store.Write) (bool, error) {
	end := &t.driver.logEnd
	for _, write := range writes {
		if write.Value == nil || write.Key <= *end {
			return false, nil
		} else if *end == "" {
			if later, err := t.runAt(write.Key); err != nil || later != nil {
				return false, err
			}
		}
		*end = write.Key
	}
	return true, nil
}

// rewriteLog is for a commit that changes the log, as a restore does. The runs
// that it touches go back to being single records.
func (t *writeTx) rewriteLog(writes []store.Write) error {
	var single []store.Write
	seen := map[string]bool{}
	for _, write := range writes {
		held, err := t.runAt(write.Key)
		if err != nil {
			return err
		} else if held.spans(write.Key) && !seen[held[0].Key] {
			single, seen[held[0].Key] = append(single, held...), true
		}
	}
	return t.writeEach(append(single, writes...))
}
