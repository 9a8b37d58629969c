// Package audit keeps the hash chain of decisions, and checks it. The format is
// public: see docs/audit.md.
package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/store"
)

// An entry is one line of JSON with these parts in this order. Its hash is the
// SHA-256 of every byte before hashMember.
const (
	sequenceMember = `{"sequence_number":`
	previousMember = `,"previous_hash":"`
	formatMember   = `","format":1,"time":"`
	kindMember     = `","kind":"`
	hashMember     = `,"entry_hash":"`
	entryEnd       = `"}`
)

const (
	headKey     = "audit-head"
	entryPrefix = store.LogPrefix
	hashLength  = 2 * sha256.Size
	timeLayout  = "2006-01-02T15:04:05.000000Z"
)

// noHash is the previous hash of the first entry.
var noHash = strings.Repeat("0", hashLength)

// Link is an entry's place in the chain. Entries are numbered from 1.
type Link struct {
	Sequence     uint64 `json:"sequence_number"`
	Hash         string `json:"entry_hash"`
	PreviousHash string `json:"previous_hash"`
}

// Append adds an entry, whose other members are those of body, a struct.
func Append(tx *store.Tx, now time.Time, kind string, body any) (Link, error) {
	head, err := HeadIn(tx)
	if err != nil {
		return Link{}, err
	}
	link := Link{Sequence: head.Sequence + 1, PreviousHash: head.Hash}
	err = tx.Log(entryKey(link.Sequence), func(line *bytes.Buffer) error {
		start := now.UTC().AppendFormat(append(appendStart(line.AvailableBuffer(), link), formatMember...), timeLayout)
		line.Write(append(append(append(start, kindMember...), kind...), '"'))
		brace := line.Len()
		if err := json.MarshalWrite(line, body, jsontext.AllowInvalidUTF8(true)); err != nil {
			return fmt.Errorf("encoding an audit entry: %w", err)
		} else if line.Len() <= brace+len("{}") || line.Bytes()[brace] != '{' {
			return errors.New("an audit entry needs members")
		}
		// The body loses its braces, and its members become the entry's.
		line.Bytes()[brace] = ','
		line.Truncate(line.Len() - 1)
		link.Hash = hashOf(line.Bytes())
		line.Write(append(append(append(line.AvailableBuffer(), hashMember...), link.Hash...), entryEnd...))
		return nil
	})
	if err != nil {
		return Link{}, err
	}
	tx.SaveOften(headKey, link)
	return link, nil
}

func appendStart(line []byte, link Link) []byte {
	line = strconv.AppendUint(append(line, sequenceMember...), link.Sequence, 10)
	return append(append(line, previousMember...), link.PreviousHash...)
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// splitEntry parts a line into the bytes that are hashed and the hash it claims.
func splitEntry(line []byte) (hashed []byte, claimed string, ok bool) {
	cut := len(line) - len(hashMember) - hashLength - len(entryEnd)
	if cut < 0 || !bytes.HasPrefix(line[cut:], []byte(hashMember)) || !bytes.HasSuffix(line, []byte(entryEnd)) {
		return nil, "", false
	}
	return line[:cut], string(line[cut+len(hashMember) : len(line)-len(entryEnd)]), true
}

// entryKey sorts as the sequence numbers do.
func entryKey(sequence uint64) string {
	const zeros = "00000000000000000000"
	digits := strconv.FormatUint(sequence, 10)
	return entryPrefix + zeros[len(digits):] + digits
}

// Head returns the last link. For an empty chain its sequence number is zero.
func Head(from store.Snapshot) (Link, error) {
	head, found, err := store.Read[Link](from, headKey)
	if !found {
		head.Hash = noHash
	}
	return head, err
}

// HeadIn is Head inside a transaction.
func HeadIn(tx *store.Tx) (Link, error) {
	head, _, err := store.Load[Link](tx, headKey)
	head.Hash = cmp.Or(head.Hash, noHash)
	return head, err
}

// Entries visits the lines after a sequence number, in order. A line is valid
// only during its visit.
func Entries(from store.Snapshot, after uint64, visit func(line []byte) error) error {
	return from.Scan(entryPrefix, entryKey(after)+"+", func(_ string, line []byte) error { return visit(line) })
}

// Entry returns one line, or nil if the chain has none of that number.
func Entry(from store.Snapshot, sequence uint64) ([]byte, error) {
	return from.Get(entryKey(sequence))
}
