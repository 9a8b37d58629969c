package store

const (
	// generationBytes is roughly the memory of each half of recent.
	generationBytes = 12 << 20
	// recordOverhead stands for a record's place in the map, and its headers.
	recordOverhead = 128
)

// record is one key's value, decoded.
type record struct {
	key   string
	value any // nil when absent
	// bytes is the value's size when it was last read or written.
	bytes int
	// fresh is set if the database is known not to have the key.
	fresh bool
	// dirty is set from a Save until the commit, and done if no more use is expected then.
	dirty, passing, done bool
}

func (r *record) weight() int { return len(r.key) + r.bytes + recordOverhead }

// recent holds the records that the writer last used, and the keys that it found
// absent. A look-up in the database costs as much as the rest of a payment's
// bookkeeping. It is exact only while nobody else writes.
type recent struct {
	young, old map[string]*record
	youngBytes int
}

func (r *recent) find(key string) *record {
	held := r.young[key]
	if held == nil {
		if held = r.old[key]; held != nil {
			delete(r.old, key)
			r.keep(held)
		}
	}
	return held
}

// keep takes a record that find has not found.
func (r *recent) keep(held *record) {
	if r.young == nil {
		r.young = map[string]*record{}
	}
	r.young[held.key] = held
	r.youngBytes += held.weight()
}

// resize and drop take a record that has been found or kept since the last call of age.
func (r *recent) resize(held *record, bytes int) {
	r.youngBytes += bytes - held.bytes
	held.bytes = bytes
}

func (r *recent) drop(held *record) {
	delete(r.young, held.key)
	r.youngBytes -= held.weight()
}

// age forgets what a whole generation has not used. No record may be dirty.
func (r *recent) age() {
	if r.youngBytes > generationBytes {
		*r = recent{old: r.young}
	}
}
