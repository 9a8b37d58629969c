package semantic

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for trained.gob
	"encoding/gob"
	"encoding/hex"
	"fmt"
)

//go:generate go run ../train -o trained.gob

//go:embed trained.gob
var trainedFile []byte

// Trained is all that the train program makes from its data.
type Trained struct {
	Vocabulary Vocabulary
	Head       Head
}

// Model assesses purchases. It is safe for concurrent use.
type Model struct {
	*Reader
	head Head
	// Version identifies the trained file.
	Version string
}

// New returns the built-in model. The encoder must be the one that it was trained with.
func New(e Encoder) (*Model, error) {
	var trained Trained
	if err := gob.NewDecoder(bytes.NewReader(trainedFile)).Decode(&trained); err != nil {
		return nil, fmt.Errorf("reading the built-in head: %w", err)
	}
	sum := sha256.Sum256(trainedFile)
	return &Model{Reader: NewReader(e, &trained.Vocabulary), head: trained.Head, Version: hex.EncodeToString(sum[:4])}, nil
}

// Assess compares a purchase with a task.
func (m *Model) Assess(t *Task, p *Purchase) Assessment {
	return m.head.Assess(m.Features(t, p), Possible(t, p))
}

// OddPart returns the part of a description that belongs least.
func (m *Model) OddPart(t *Task, p *Purchase) string {
	if len(p.parts) < 2 {
		return ""
	}
	at, _ := m.oddPart(t, p)
	return p.wording[at].Text
}

// Likeness is the similarity of two descriptions, from -1 to 1.
func (m *Model) Likeness(a, b *Encoding) float64 {
	return m.known.services.centre(a.whole).Dot(m.known.services.centre(b.whole))
}
