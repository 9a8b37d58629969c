package audit

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json"
)

// BrokenError names the first entry that cannot be trusted.
type BrokenError struct {
	Sequence uint64
	Cause    string
}

func (e *BrokenError) Error() string {
	return fmt.Sprintf("the chain is broken at entry %d: %s", e.Sequence, e.Cause)
}

// Verify checks a chain from its first entry, in constant memory, and returns
// its last link. The chain must also reach every checkpoint.
func Verify(entries func(visit func(line []byte) error) error, checkpoints ...Checkpoint) (Link, error) {
	v := &verifier{head: Link{Hash: noHash}, checkpoints: checkpoints}
	if err := entries(v.add); err != nil {
		return Link{}, err
	}
	for _, checkpoint := range checkpoints {
		if checkpoint.Sequence > v.head.Sequence {
			return Link{}, cutShort(v.head, checkpoint)
		}
	}
	return v.head, nil
}

type verifier struct {
	head        Link
	checkpoints []Checkpoint
	start       []byte
}

func (v *verifier) add(line []byte) error {
	next := Link{Sequence: v.head.Sequence + 1, PreviousHash: v.head.Hash}
	hashed, claimed, whole := splitEntry(line)
	v.start = append(appendStart(v.start[:0], next), '"')
	switch {
	case !whole || !bytes.HasPrefix(line, v.start):
		return &BrokenError{next.Sequence, misfit(line, next)}
	case hashOf(hashed) != claimed:
		return &BrokenError{next.Sequence, "its content does not give its entry_hash, so it was changed"}
	}
	next.Hash = claimed
	for _, checkpoint := range v.checkpoints {
		if checkpoint.Sequence == next.Sequence && checkpoint.Hash != next.Hash {
			return &BrokenError{next.Sequence, "its hash is not the one in the checkpoint, so it or an earlier entry was rewritten"}
		}
	}
	v.head = next
	return nil
}

// misfit says why a line is not the entry that comes next.
func misfit(line []byte, want Link) string {
	var got Link
	switch err := json.Unmarshal(line, &got); {
	case err != nil || got.Hash == "":
		return "the line is not a whole entry of a JSON Lines export"
	case got.Sequence != want.Sequence:
		return fmt.Sprintf("entry %d stands in its place, so entries were removed, added or reordered", got.Sequence)
	case got.PreviousHash != want.PreviousHash:
		return "its previous_hash is not the hash of the entry before it"
	}
	return "the line was changed or reformatted, and an export must stay byte for byte as it was written"
}

func cutShort(head Link, checkpoint Checkpoint) error {
	return &BrokenError{head.Sequence + 1, fmt.Sprintf("it is missing, and the checkpoint covers %d entries, so the tail was cut", checkpoint.Sequence)}
}
