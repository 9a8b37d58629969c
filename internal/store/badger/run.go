package badger

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/klauspost/compress/s2"

	"github.com/safe4-proxy/safe4/internal/store"
)

// A run is neighbouring records of the log, stored under the key of the last. Its
// value is S2 of each key and value behind its length. The entries of one commit
// are much alike, and a commit's cost is mostly that of its bytes.
type run []store.Write

const (
	// runMark is a run's user metadata in Badger.
	runMark = 1
	// runBytes ends a run. Reading one entry unpacks about this much.
	runBytes = 60 << 10
)

func inLog(key string) bool { return strings.HasPrefix(key, store.LogPrefix) }

func (r run) spans(key string) bool { return len(r) > 0 && r[0].Key <= key && key <= r[len(r)-1].Key }

func (r run) find(key string) []byte {
	if at := slices.IndexFunc(r, func(record store.Write) bool { return record.Key == key }); at >= 0 {
		return r[at].Value
	}
	return nil
}

// unpacker visits the records in an item: a run's, or else its own. A value is
// valid until the next item.
type unpacker struct{ text []byte }

func (u *unpacker) each(item *badger.Item, visit func(key string, value []byte) error) error {
	return item.Value(func(value []byte) (err error) {
		if item.UserMeta() != runMark {
			return visit(string(item.Key()), value)
		}
		u.text, err = s2.Decode(u.text[:cap(u.text)], value)
		for rest := u.text; err == nil && len(rest) > 0; {
			var key []byte
			if key, rest, err = cutField(rest); err == nil {
				value, rest, err = cutField(rest)
			}
			if err != nil {
				break
			} else if err := visit(string(key), value); err != nil {
				return err
			}
		}
		if err != nil {
			return fmt.Errorf("the stored records up to %q are damaged: %w", item.Key(), err)
		}
		return nil
	})
}

func cutField(text []byte) (field, rest []byte, err error) {
	size, start := binary.Uvarint(text)
	if start <= 0 || size > uint64(len(text[start:])) {
		return nil, nil, io.ErrUnexpectedEOF
	}
	return text[start:][:size:size], text[start:][size:], nil
}

// logWriter packs what a commit adds to the log.
type logWriter struct {
	// end is a key that no record of the log lies after, or "" if none is known.
	end  string
	text []byte
}

// pack stages the writes that extend the log, and returns the others.
func (w *logWriter) pack(t *tx, writes []store.Write) (single []store.Write, err error) {
	var added run
	single = make([]store.Write, 0, len(writes))
	rewritten := false
	for _, write := range writes {
		if !inLog(write.Key) {
			single = append(single, write)
		} else if write.Value != nil && !rewritten && w.extends(t, write.Key) {
			added, w.end = append(added, write), write.Key
		} else {
			rewritten = true
		}
	}
	if rewritten {
		w.end = ""
		return loosen(t, writes)
	}
	w.text = w.text[:0]
	for i, write := range added {
		w.text = append(binary.AppendUvarint(w.text, uint64(len(write.Key))), write.Key...)
		w.text = append(binary.AppendUvarint(w.text, uint64(len(write.Value))), write.Value...)
		if len(w.text) >= runBytes || i == len(added)-1 {
			if err := t.txn.SetEntry(badger.NewEntry([]byte(write.Key), s2.Encode(nil, w.text)).WithMeta(runMark)); err != nil {
				return nil, err
			}
			w.text = w.text[:0]
		}
	}
	return single, nil
}

func (w *logWriter) extends(t *tx, key string) bool {
	if w.end == "" {
		items := t.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(store.LogPrefix)})
		defer items.Close()
		items.Seek([]byte(key))
		return !items.Valid()
	}
	return key > w.end
}

// loosen is for a commit that changes the log, as a restore does. The runs that it
// touches go back to being single records.
func loosen(t *tx, writes []store.Write) (single []store.Write, err error) {
	seen := map[string]bool{}
	for _, write := range writes {
		if !inLog(write.Key) {
			continue
		}
		held, err := t.runAt(write.Key)
		if err != nil {
			return nil, err
		} else if held.spans(write.Key) && !seen[held[0].Key] {
			single, seen[held[0].Key] = append(single, held...), true
		}
	}
	return append(single, writes...), nil
}
