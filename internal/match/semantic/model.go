package semantic

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for trained.gob
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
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
func Likeness(a, b *Purchase) float64 { return a.whole.centred.Dot(b.whole.centred) }

// Swaps tells whether one of the words is of the same sort as a name in the task,
// and stands for none of them: Oslo for Lisbon, but not Portugal, and not MSFT for Microsoft.
func (m *Model) Swaps(t *Task, words []lexical.Word) bool {
	const sameSort, sameThing, mostWords = 0.19, 0.7, 6
	for _, word := range words[:min(len(words), mostWords)] {
		if slices.ContainsFunc(t.terms, func(name term) bool { return name.name && abbreviates(word.Text, name.Text) }) {
			continue
		}
		alone, names := m.encoder.Alone(word.Text), []string{}
		for _, name := range t.terms {
			if name.name && name.alone.Dot(alone) >= sameSort && len(names) < mostWords {
				names = append(names, name.Text)
			}
		}
		if len(names) == 0 {
			continue
		}
		encoded := m.encoder.Encode(append(names, word.Text)...)
		own := encoded[len(names)].Vector
		if best(0, encoded[:len(names)], func(name *encoder.Text) float64 { return name.Vector.Dot(own) }) < sameThing {
			return true
		}
	}
	return false
}

// abbreviates tells whether a short word is a name with letters left out, as a ticker is.
func abbreviates(short, name string) bool {
	const longest = 4
	if len(short) > longest || !strings.HasPrefix(name, short[:1]) {
		return false
	}
	for _, letter := range short {
		var found bool
		if _, name, found = strings.Cut(name, string(letter)); !found {
			return false
		}
	}
	return true
}
