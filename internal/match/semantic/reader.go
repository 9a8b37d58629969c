// Package semantic compares a task with a purchase by meaning. It reads both
// with a sentence encoder, places them in a vocabulary of services, measures how
// they relate, and lets a small trained network weigh the measures.
package semantic

import (
	"slices"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
)

// Encoder is what a Reader needs of *encoder.Encoder.
type Encoder interface {
	Encode(texts ...string) []encoder.Text
	Alone(word string) encoder.Vector
}

// Reader turns texts into the form in which they are compared. It is safe for concurrent use.
type Reader struct {
	encoder Encoder
	known   *knowledge
}

// NewReader returns a reader over an encoder and a vocabulary made with it.
func NewReader(e Encoder, v *Vocabulary) *Reader { return &Reader{encoder: e, known: newKnowledge(v)} }

// term is a word that says what a text is about.
type term struct {
	lexical.Word
	// alone is nil in an encoding.
	inContext, alone encoder.Vector
	// spelling is the word as the encoder writes it.
	spelling string
	// rarity runs from 0 for the commonest words to 1.
	rarity float64
	// name tells that it is written as a proper name.
	name bool
	// after is the stem of the word before it.
	after string
}

// text is a reading of a task or a purchase.
type text struct {
	whole   meaning
	parts   []meaning
	terms   []term
	stems   lexical.Set
	foreign bool
}

// Task is a reading of a task and its categories.
type Task struct {
	text
	exclusions []exclusion
	// categories is their centred vector, or nil for a task with none.
	categories encoder.Vector
}

type exclusion struct {
	meaning
	// terms leaves out the words that the task also asks for.
	terms []term
}

// Purchase is a reading of what is bought.
type Purchase struct {
	text
	wording []lexical.Part
}

// Task reads an encoded task and its categories.
func (r *Reader) Task(e, categories *Encoding) *Task {
	t := &Task{text: r.read(e, r.known.ofTask)}
	for _, excluded := range e.exclusions {
		t.exclusions = append(t.exclusions, exclusion{r.known.ofPurchase(excluded.whole), excluded.terms})
	}
	if categories.whole != nil {
		t.categories = r.known.services.centre(categories.whole)
	}
	return t
}

// Purchase reads an encoded description.
func (r *Reader) Purchase(e *Encoding) *Purchase {
	return &Purchase{text: r.read(e, r.known.ofPurchase), wording: e.wording}
}

func (r *Reader) read(e *Encoding, place func(encoder.Vector) meaning) text {
	t := text{whole: place(e.whole), terms: slices.Clone(e.terms), stems: e.stems, foreign: e.Foreign}
	for i := range t.terms {
		t.terms[i].alone = r.encoder.Alone(t.terms[i].spelling)
	}
	for _, part := range e.parts {
		t.parts = append(t.parts, place(part))
	}
	if len(t.parts) == 0 {
		t.parts = []meaning{t.whole}
	}
	return t
}

// BeyondCategories returns a description less the words of the permitted
// categories. They explain those words, and the task must explain the rest.
func BeyondCategories(description, categories string) string {
	if categories == "" {
		return description
	}
	return lexical.Without(description, lexical.NewSet(lexical.Split(categories)))
}
