package badger

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dgraph-io/badger/v4"

	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// journalPrefix sorts after every key of the store's, which are text.
	journalPrefix = "\xffjournal/"
	// journalBytes is where a journal is settled. With a batch, it fits in one transaction.
	journalBytes = 512 << 10
	// keyOverhead is what Badger counts for a key, beside its bytes.
	keyOverhead = 48
)

// A journal holds the passing writes of the last few commits. A key in Badger's
// tree costs a tenth as much as checking a signature, and a payment changes eight.
// So each commit stores its passing writes packed, as one page, and only the last
// value of each key is later settled in the tree. Until then it is read from here.
type journal struct {
	// pages and bytes are the writer's alone.
	pages, bytes int

	mu     sync.RWMutex
	writes []journaled
	// newest counts the writes up to each key's last.
	newest map[string]int
}

type journaled struct {
	store.Write
	// before counts the writes up to the one that this replaces.
	before int
}

func pageKey(number int) string { return fmt.Sprintf("%s%06d", journalPrefix, number) }

func readJournal(db *badger.DB) (*journal, error) {
	read := new(journal).next()
	return read, db.View(func(txn *badger.Txn) error {
		for {
			page, err := txn.Get([]byte(pageKey(read.pages)))
			if errors.Is(err, badger.ErrKeyNotFound) || err == nil && erased(page) {
				return nil
			} else if err != nil {
				return err
			}
			writes, err := readItem(page)
			if err != nil {
				return err
			}
			read.add(writes)
		}
	})
}

func sizeOf(writes []store.Write) (bytes int) {
	for _, write := range writes {
		bytes += len(write.Key) + len(write.Value) + keyOverhead
	}
	return bytes
}

// add takes a page that is on disk.
func (j *journal) add(page []store.Write) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pages, j.bytes = j.pages+1, j.bytes+sizeOf(page)+keyOverhead
	for _, write := range page {
		j.writes = append(j.writes, journaled{write, j.newest[write.Key]})
		j.newest[write.Key] = len(j.writes)
	}
}

// holds is for the writer, which needs no lock to read.
func (j *journal) holds(key string) bool { return j.newest[key] > 0 }

// settlement is the writes that leave the tree up to date and the journal empty.
func (j *journal) settlement() []store.Write {
	writes := make([]store.Write, 0, len(j.newest)+j.pages)
	for _, count := range j.newest {
		last := j.writes[count-1]
		if last.Value != nil || !j.first(last).Fresh {
			writes = append(writes, last.Write)
		}
	}
	for number := range j.pages {
		writes = append(writes, store.Write{Key: pageKey(number)})
	}
	return writes
}

func (j *journal) first(write journaled) journaled {
	for write.before > 0 {
		write = j.writes[write.before-1]
	}
	return write
}

// next is an empty journal, with room for as much as this one holds.
func (j *journal) next() *journal {
	return &journal{writes: make([]journaled, 0, len(j.writes)), newest: make(map[string]int, len(j.newest))}
}

// journalView is a journal as it was when it had count writes.
type journalView struct {
	*journal
	count int
}

func (v journalView) find(key string) (value []byte, found bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for count := v.newest[key]; count > 0; count = v.writes[count-1].before {
		if count <= v.count {
			return v.writes[count-1].Value, true
		}
	}
	return nil, false
}

// list gives the last write to each key in a range, in order.
func (v journalView) list(prefix, from string) []store.Write {
	v.mu.RLock()
	defer v.mu.RUnlock()
	last := map[string]store.Write{}
	for i := range v.count {
		if write := &v.writes[i]; strings.HasPrefix(write.Key, prefix) && write.Key >= from {
			last[write.Key] = write.Write
		}
	}
	return slices.SortedFunc(maps.Values(last), func(a, b store.Write) int { return strings.Compare(a.Key, b.Key) })
}
