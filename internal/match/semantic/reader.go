// Package semantic compares a task with a purchase by meaning. It reads both
// with a sentence encoder, places them in a vocabulary of services, measures how
// they relate, and lets a small trained network weigh the measures.
package semantic

import (
	"math"
	"slices"
	"strings"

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

// Bounds on a reading's time and memory.
const (
	// maxWholeWords is the longest text that is encoded whole as well as in
	// parts. For a longer one the mean of the parts stands in, at half the cost.
	maxWholeWords = 45
	// maxParts is the most parts of a text; beyond it, neighbours are joined.
	maxParts = 16
)

// term is a word that says what a text is about.
type term struct {
	lexical.Word
	inContext, alone encoder.Vector
	// rarity runs from 0 for the commonest words to 1.
	rarity float64
	// name tells that it is written as a proper name.
	name bool
	// after is the stem of the word before it.
	after string
}

// text is a reading of a task or a purchase.
type text struct {
	whole meaning
	parts []meaning
	terms []term
	stems lexical.Set
	// Foreign tells that the text is not English, which the encoder reads poorly.
	Foreign bool
}

// Task is a reading of a task and its categories.
type Task struct {
	text
	exclusions []exclusion
	// categories is nil for a task with none.
	categories *meaning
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

// Task reads a task.
func (r *Reader) Task(task, categories string) *Task {
	wanted, excluded := lexical.Exclusions(task)
	t := &Task{text: r.read(wanted, join(lexical.Clauses(wanted), func(a, b string) string { return a + ", " + b }), r.known.ofTask)}
	excluded = join(excluded, func(a, b string) string { return a + " or " + b })
	for i, encoded := range r.encoder.Encode(excluded...) {
		terms := slices.DeleteFunc(r.terms(excluded[i], encoded.Words), func(word term) bool { return t.stems.Has(word.Word) })
		t.exclusions = append(t.exclusions, exclusion{r.known.ofPurchase(encoded.Vector), terms})
	}
	if categories != "" {
		m := r.known.ofPurchase(r.encoder.Encode(strings.NewReplacer("-", " ", "_", " ").Replace(categories))[0].Vector)
		t.categories = &m
	}
	return t
}

// Purchase reads a description.
func (r *Reader) Purchase(description string) *Purchase {
	description = lexical.Clean(description)
	wording := join(lexical.Parts(description), func(a, b lexical.Part) lexical.Part {
		return lexical.Part{Text: a.Text + ", " + b.Text, Extra: a.Extra || b.Extra}
	})
	parts := make([]string, len(wording))
	for i, part := range wording {
		parts[i] = part.Text
	}
	return &Purchase{text: r.read(description, parts, r.known.ofPurchase), wording: wording}
}

// join joins neighbours until at most maxParts are left.
func join[T any](parts []T, both func(a, b T) T) []T {
	for len(parts) > maxParts {
		var joined []T
		for pair := range slices.Chunk(parts, 2) {
			if len(pair) == 2 {
				pair[0] = both(pair[0], pair[1])
			}
			joined = append(joined, pair[0])
		}
		parts = joined
	}
	return parts
}

func (r *Reader) read(whole string, parts []string, place func(encoder.Vector) meaning) text {
	words := lexical.Split(whole)
	var all encoder.Text
	var encoded []encoder.Text
	switch {
	case len(parts) < 2:
		all = r.encoder.Encode(whole)[0]
	case len(words) <= maxWholeWords:
		encoded = r.encoder.Encode(append(parts, whole)...)
		all, encoded = encoded[len(parts)], encoded[:len(parts)]
	default:
		encoded = r.encoder.Encode(parts...)
		all.Vector = make(encoder.Vector, encoder.Width)
		for _, part := range encoded {
			all.Vector.Add(part.Vector, float64(len(part.Words)))
			all.Words = append(all.Words, part.Words...)
		}
		all.Vector.Normalize()
	}

	t := text{whole: place(all.Vector), terms: r.terms(whole, all.Words), stems: lexical.NewSet(words)}
	t.Foreign = isForeign(words, all.Words)
	for _, part := range encoded {
		t.parts = append(t.parts, place(part.Vector))
	}
	if len(t.parts) == 0 {
		t.parts = []meaning{t.whole}
	}
	return t
}

// isForeign looks for other languages' grammar, and for words that the English
// vocabulary has to spell out in pieces.
func isForeign(words []lexical.Word, encoded []encoder.Word) bool {
	const longWord = 4
	english, other := lexical.Grammar(words)
	long, pieces := 0, 0
	for _, word := range encoded {
		if len(word.Text) >= longWord {
			long, pieces = long+1, pieces+word.Pieces
		}
	}
	return other > english && (other > 1 || 2*pieces >= 3*long) || english == 0 && long > 1 && pieces >= 3*long
}

func (r *Reader) terms(source string, encoded []encoder.Word) []term {
	// The vocabulary's whole words start here, and thin out towards the end.
	const firstRank, lastRank = 1900, 30000
	names := names(source)
	var terms []term
	seen, previous := lexical.Set{}, ""
	for _, word := range encoded {
		split := lexical.Split(word.Text)
		if len(split) == 0 {
			continue
		}
		if w := split[0]; w.IsContent() && !seen.Has(w) {
			rarity := 1.0
			if word.Pieces == 1 {
				rarity = math.Log(float64(max(word.Rank-firstRank, 100))/100) / math.Log(lastRank/100)
			}
			seen.Add(w)
			terms = append(terms, term{w, word.Vector, r.encoder.Alone(word.Text), rarity, names.Has(w), previous})
		}
		previous = split[0].Stem
	}
	return terms
}

// names returns the words written with a capital, unless the text is a title, where all are.
func names(source string) lexical.Set {
	words := lexical.Content(source)
	capitals := slices.DeleteFunc(slices.Clone(words), func(word lexical.Word) bool { return !word.Capital })
	if len(capitals) >= len(words)-1 && !strings.ContainsFunc(source, func(r rune) bool { return r == ',' }) && len(words) > 2 {
		return nil
	}
	return lexical.NewSet(capitals)
}

// BeyondCategories returns a description less the words of the permitted
// categories. They explain those words, and the task must explain the rest.
func BeyondCategories(description, categories string) string {
	if categories == "" {
		return description
	}
	return lexical.Without(description, lexical.NewSet(lexical.Split(categories)))
}
