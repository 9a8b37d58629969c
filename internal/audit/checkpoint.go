package audit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	keyName            = "safe4"
	checkpointLayout   = "safe4 audit checkpoint v1\n%d\n%s\n%s\n"
	maxCheckpointBytes = 16 << 10
)

// Checkpoint is a signed statement of how far the chain reached. Kept away from
// the store, it shows a tail that was later cut or rewritten.
type Checkpoint struct {
	Sequence uint64
	Hash     string
	// Key is the public key that signed it.
	Key string
}

// Signer signs checkpoints as signed notes, with Ed25519.
type Signer struct {
	note note.Signer
	key  string
}

// NewKey makes a key pair, as two lines of text: private, then public.
func NewKey() (string, error) {
	private, public, err := note.GenerateKey(rand.Reader, keyName)
	return private + "\n" + public + "\n", err
}

// NewSigner reads a key pair from NewKey.
func NewSigner(pair string) (*Signer, error) {
	keys := strings.Fields(pair)
	if len(keys) != 2 {
		return nil, errors.New("the checkpoint key is damaged: it needs a private and a public line")
	}
	signer, err := note.NewSigner(keys[0])
	if err != nil {
		return nil, fmt.Errorf("the checkpoint key is damaged: %w", err)
	}
	// Whatever stands on the second line is published in every checkpoint.
	if public, err := note.NewVerifier(keys[1]); err != nil || public.KeyHash() != signer.KeyHash() {
		return nil, errors.New("the checkpoint key is damaged: its second line is not the public key of its first")
	}
	return &Signer{signer, keys[1]}, nil
}

// Key is the public key.
func (s *Signer) Key() string { return s.key }

// Sign makes the checkpoint for a head.
func (s *Signer) Sign(head Link) ([]byte, error) {
	return note.Sign(&note.Note{Text: fmt.Sprintf(checkpointLayout, head.Sequence, head.Hash, s.key)}, s.note)
}

// ReadCheckpoint checks a checkpoint's signature. With trustedKey empty, it
// trusts the key that the checkpoint names.
func ReadCheckpoint(from io.Reader, trustedKey string) (Checkpoint, error) {
	saved, err := io.ReadAll(io.LimitReader(asText(from), maxCheckpointBytes))
	if err != nil {
		return Checkpoint{}, err
	}
	text := asSigned(string(saved))
	var checkpoint Checkpoint
	if _, err := fmt.Sscanf(text, checkpointLayout, &checkpoint.Sequence, &checkpoint.Hash, &checkpoint.Key); err != nil {
		return Checkpoint{}, errors.New("this is not a checkpoint: make one with `safe4 audit checkpoint`")
	}
	if trustedKey != "" && trustedKey != checkpoint.Key {
		return Checkpoint{}, fmt.Errorf("the checkpoint was signed by another key: %s", checkpoint.Key)
	}
	verifier, err := note.NewVerifier(checkpoint.Key)
	if err == nil {
		_, err = note.Open([]byte(text), note.VerifierList(verifier))
	}
	if err != nil {
		return Checkpoint{}, fmt.Errorf("the checkpoint's signature is not valid: %w", err)
	}
	return checkpoint, nil
}

// asSigned undoes what editors and mail do to the space around a checkpoint's
// lines. Its one blank line comes before the signatures.
func asSigned(saved string) string {
	var text strings.Builder
	for line := range strings.Lines(saved) {
		if line = strings.TrimSpace(line); line != "" {
			text.WriteString(line + "\n")
		}
	}
	return strings.Replace(text.String(), "\n— ", "\n\n— ", 1)
}

// Holds checks, without a scan, that a store still has the checkpoint's entry.
func (c Checkpoint) Holds(from store.Snapshot) error {
	head, err := Head(from)
	if err != nil || c.Sequence == 0 {
		return err
	} else if head.Sequence < c.Sequence {
		return cutShort(head, c)
	}
	line, err := Entry(from, c.Sequence)
	if _, hash, _ := splitEntry(line); err == nil && hash != c.Hash {
		return &BrokenError{c.Sequence, "its hash is not the one in the checkpoint"}
	}
	return err
}
