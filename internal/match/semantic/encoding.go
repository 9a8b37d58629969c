package semantic

import (
	"math"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
)

// Bounds on a reading's time and memory.
const (
	// maxWholeWords is the longest text that is encoded whole as well as in
	// parts. For a longer one the mean of the parts stands in, at half the cost.
	maxWholeWords = 45
	// maxParts is the most parts of a text; beyond it, neighbours are joined.
	maxParts = 16
)

// Encoding is what the encoder makes of a text. It is the slow
// half of a reading, and a fifth of its size, so it is the half to keep.
type Encoding struct {
	whole encoder.Vector
	// parts is empty for a text of one part.
	parts     []encoder.Vector
	terms     []term
	stems     lexical.Set
	textBytes int
	// Foreign tells that the text is not English, which the encoder reads poorly.
	Foreign bool

	// Only a description has wording, and only a task exclusions.
	wording    []lexical.Part
	exclusions []Encoding
}

// Bytes is about what the encoding takes in memory.
func (e *Encoding) Bytes() int {
	// A vector comes with a term or a part, which points into one of a few copies of the text.
	const vectorBytes, copies = 4*encoder.Width + 160, 4
	total := copies*e.textBytes + vectorBytes*(1+len(e.parts)+len(e.terms)) + e.stems.Bytes()
	for i := range e.exclusions {
		total += e.exclusions[i].Bytes()
	}
	return total
}

// Names returns the proper names in the text.
func (e *Encoding) Names() (names []Name) {
	for _, word := range e.terms {
		if word.name {
			names = append(names, Name{strings.Clone(word.Text), strings.Clone(word.spelling)})
		}
	}
	return names
}

// EncodeTask encodes a task.
func (r *Reader) EncodeTask(task string) *Encoding {
	wanted, excluded := lexical.Exclusions(task)
	e := r.encode(wanted, join(lexical.Clauses(wanted), func(a, b string) string { return a + ", " + b }))
	excluded = join(excluded, func(a, b string) string { return a + " or " + b })
	for i, encoded := range r.encoder.Encode(excluded...) {
		unwanted := slices.DeleteFunc(terms(excluded[i], encoded.Words), func(word term) bool { return e.stems.Has(word.Word) })
		e.exclusions = append(e.exclusions, Encoding{whole: encoded.Vector, terms: unwanted, textBytes: len(excluded[i])})
	}
	return e
}

// EncodeCategories encodes a list of categories. An empty one has no vector.
func (r *Reader) EncodeCategories(categories string) *Encoding {
	if categories == "" {
		return &Encoding{}
	}
	return &Encoding{whole: r.encoder.Encode(strings.NewReplacer("-", " ", "_", " ").Replace(categories))[0].Vector}
}

// EncodePurchase encodes a description.
func (r *Reader) EncodePurchase(description string) *Encoding {
	description = lexical.Clean(description)
	wording := join(lexical.Parts(description), func(a, b lexical.Part) lexical.Part {
		return lexical.Part{Text: a.Text + ", " + b.Text, Extra: a.Extra || b.Extra}
	})
	parts := make([]string, len(wording))
	for i, part := range wording {
		parts[i] = part.Text
	}
	e := r.encode(description, parts)
	e.wording = wording
	return e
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

func (r *Reader) encode(whole string, parts []string) *Encoding {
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

	e := &Encoding{whole: all.Vector, terms: terms(whole, all.Words), stems: lexical.NewSet(words), textBytes: len(whole), Foreign: isForeign(words, all.Words)}
	for _, part := range encoded {
		e.parts = append(e.parts, part.Vector)
	}
	return e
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

func terms(source string, encoded []encoder.Word) []term {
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
			terms = append(terms, term{Word: w, inContext: word.Vector, spelling: word.Text, rarity: rarity, name: names.Has(w), after: previous})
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
