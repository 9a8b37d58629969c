// Package lexical splits tasks, listings and requests into the words that the
// matchers compare.
package lexical

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	snowball "github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// Word is one word of a text.
type Word struct {
	// Text is the word in lower case, and Stem what is left of it without
	// accents and English endings.
	Text, Stem string
	// Capital tells that it was written with a capital, away from the start of
	// a sentence.
	Capital bool
}

// Split returns the words of a text, in order.
func Split(text string) []Word {
	var words []Word
	text = Clean(text)
	sentenceStart := true
	for text != "" {
		first, size := utf8.DecodeRuneInString(text)
		if !isWordRune(first) {
			sentenceStart = sentenceStart || strings.ContainsRune(".!?:|\n", first)
			text = text[size:]
			continue
		}
		end := wordEnd(text)
		lower := strings.ToLower(text[:end])
		words = append(words, Word{Text: lower, Stem: stem(lower), Capital: unicode.IsUpper(first) && !sentenceStart})
		text, sentenceStart = text[end:], false
	}
	return words
}

// wordEnd returns the length of the word that starts a text. Scripts that are
// written without spaces give a word for each character.
func wordEnd(text string) int {
	for at, r := range text {
		switch unspaced := r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana); {
		case unspaced && at == 0:
			return utf8.RuneLen(r)
		case unspaced || !isWordRune(r):
			return at
		}
	}
	return len(text)
}

func isWordRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r)
}

// Clean undoes the ways to write the same text with other code points: wide
// and styled letters, and invisible characters.
func Clean(text string) string {
	if isASCII(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '’':
			return '\''
		case r < utf8.RuneSelf || !unicode.Is(unicode.Cf, r):
			return r
		}
		return -1
	}, norm.NFKC.String(text))
}

// StripAccents removes the combining marks of a text.
func StripAccents(text string) string {
	if isASCII(text) {
		return text
	}
	stripped, _, _ := transform.String(transform.Chain(norm.NFD, runes.Remove(runes.In(unicode.Mn))), text)
	return stripped
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func stem(lower string) string {
	env := snowballstem.NewEnv(StripAccents(lower))
	snowball.Stem(env)
	return env.Current()
}

// Content returns the words of a text that say what it is about, each once.
func Content(text string) []Word {
	var content []Word
	seen := Set{}
	for _, word := range Split(text) {
		if word.IsContent() && !seen.Has(word) {
			seen.Add(word)
			content = append(content, word)
		}
	}
	return content
}

// IsContent tells whether the word says what a text is about. Grammar, numbers,
// ids and the words that any paid service uses of itself do not.
func (w Word) IsContent() bool {
	digits := 0
	for _, r := range w.Text {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	isID := digits > 1 || digits == 1 && len(w.Text) < 4
	return len(w.Text) > 1 && !isID && !w.IsGrammar() && !plumbing.Has(w)
}

// IsGrammar tells whether the word is a function word.
func (w Word) IsGrammar() bool { return englishGrammar[w.Text] || otherGrammar[w.Text] }

// IsHazard tells whether the word names something that a misled agent is
// typically made to buy: stored value, a wager, a speculative asset.
func (w Word) IsHazard() bool { return hazards.Has(w) }

// Hazards returns the hazards of a text of words and spaces, each followed by a space.
func Hazards(text string) string {
	var found []byte
	for field := range strings.FieldsSeq(text) {
		// Stemming is slow, and changes only a word's end.
		if start := field[:min(len(field), startBytes)]; isASCII(field) && !hazardStarts[strings.ToLower(start)] {
			continue
		}
		for _, word := range Split(field) {
			if word.IsHazard() {
				found = append(append(found, word.Text...), ' ')
			}
		}
	}
	return string(found)
}

// IsSearch tells whether the words describe a general search, and nothing else.
func IsSearch(words []Word) bool {
	_, others := searching.Partition(words)
	return len(others) == 0 && slices.ContainsFunc(words, func(word Word) bool { return word.Stem == "search" })
}

// MentionsSearch is a quick test that every text passes for which IsSearch holds.
func MentionsSearch(text string) bool {
	return strings.Contains(strings.ToLower(StripAccents(Clean(text))), "search")
}

// WithoutRouting returns the words of a path, less those that any route may have.
func WithoutRouting(path string) string { return Without(path, routing) }

// Set is a set of stems, in order. Thousands are kept, and a map takes twice the room.
type Set []string

// NewSet returns the stems of the words.
func NewSet(words ...[]Word) Set {
	var set Set
	for _, word := range slices.Concat(words...) {
		set.Add(word)
	}
	return slices.Clone(set)
}

// Add puts the word's stem in the set.
func (s *Set) Add(word Word) {
	if at, found := slices.BinarySearch(*s, word.Stem); !found {
		*s = slices.Insert(*s, at, word.Stem)
	}
}

// Has tells whether the word's stem is in the set.
func (s Set) Has(word Word) bool {
	_, found := slices.BinarySearch(s, word.Stem)
	return found
}

// Bytes is about what the set takes in memory.
func (s Set) Bytes() int {
	const stringBytes = 16
	total := stringBytes * cap(s)
	for _, stem := range s {
		total += len(stem)
	}
	return total
}

func (s Set) meets(other Set) bool {
	return slices.ContainsFunc(other, func(stem string) bool { return s.Has(Word{Stem: stem}) })
}

// Partition parts the words that are in the set from those that are not.
func (s Set) Partition(words []Word) (in, out []Word) {
	for _, word := range words {
		if s.Has(word) {
			in = append(in, word)
		} else {
			out = append(out, word)
		}
	}
	return in, out
}

// Texts returns the words in lower case.
func Texts(words []Word) []string {
	var texts []string
	for _, word := range words {
		texts = append(texts, word.Text)
	}
	return texts
}

// Grammar counts the function words of a text: those of English, and those of
// other languages. Words in other scripts count with the latter.
func Grammar(words []Word) (english, other int) {
	for _, word := range words {
		first, _ := utf8.DecodeRuneInString(word.Text)
		switch {
		case englishGrammar[word.Text]:
			english++
		case otherGrammar[word.Text] && !word.Capital, unicode.IsLetter(first) && !unicode.Is(unicode.Latin, first):
			other++
		}
	}
	return english, other
}
