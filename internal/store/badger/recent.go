package badger

const (
	// Each generation of recent holds this many records, of up to maxRecentBytes.
	recentRecords  = 8192
	maxRecentBytes = 512
)

// recent holds the small records that the writer last read or wrote, and the keys
// that it found absent. It is exact, since nobody else writes. A look-up in Badger
// costs as much as the rest of a payment's bookkeeping.
type recent struct{ young, old map[string][]byte }

func (r *recent) find(key string) (value []byte, known bool) {
	if value, known = r.young[key]; !known {
		if value, known = r.old[key]; known {
			r.keep(key, value)
		}
	}
	return value, known
}

// keep takes nil for a key that is absent.
func (r *recent) keep(key string, value []byte) {
	if len(value) > maxRecentBytes {
		delete(r.young, key)
		delete(r.old, key)
		return
	}
	if r.young == nil || len(r.young) >= recentRecords {
		r.young, r.old = make(map[string][]byte, recentRecords), r.young
	}
	r.young[key] = value
}
