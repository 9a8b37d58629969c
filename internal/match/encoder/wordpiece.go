package encoder

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/safe4-proxy/safe4/internal/match/lexical"
)

// maxWordRunes is the length beyond which BERT reads a word as unknown.
const maxWordRunes = 100

// vocabulary is BERT's uncased WordPiece tokenizer. Unlike the reference, it
// reads "[SEP]" in a text as punctuation and letters, never as the marker.
type vocabulary struct {
	ids                 map[string]int
	start, end, unknown int
}

func readVocabulary(file string) (*vocabulary, error) {
	ids := map[string]int{}
	for line := range strings.Lines(file) {
		ids[strings.TrimRight(line, "\r\n")] = len(ids)
	}
	v := &vocabulary{ids: ids, start: ids["[CLS]"], end: ids["[SEP]"], unknown: ids["[UNK]"]}
	if v.start == v.end {
		return nil, errors.New("not a WordPiece vocabulary")
	}
	return v, nil
}

// splitWords parts a text at spaces, punctuation and Chinese characters.
func splitWords(text string) []string {
	var spaced strings.Builder
	for _, r := range lexical.StripAccents(strings.ToLower(text)) {
		switch {
		case unicode.IsSpace(r):
			spaced.WriteByte(' ')
		case r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co):
		case unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r) || unicode.Is(unicode.Han, r):
			spaced.WriteString(" " + string(r) + " ")
		default:
			spaced.WriteRune(r)
		}
	}
	return strings.Fields(spaced.String())
}

// appendPieces appends the longest pieces that spell a word.
func (v *vocabulary) appendPieces(ids []int, word string) []int {
	if utf8.RuneCountInString(word) > maxWordRunes {
		return append(ids, v.unknown)
	}
	mark, prefix := len(ids), ""
	for end := len(word); word != ""; {
		if end == 0 {
			return append(ids[:mark], v.unknown)
		}
		id, found := v.ids[prefix+word[:end]]
		if !found {
			end--
			continue
		}
		ids, word, prefix = append(ids, id), word[end:], "##"
		end = len(word)
	}
	return ids
}

// Word is a word of a text, with its tokens.
type Word struct {
	// Text is in lower case, without accents.
	Text string
	// Pieces is the number of its tokens: one for a common English word.
	Pieces int
	// Rank is the place of its first token in the vocabulary, which lists
	// frequent words first.
	Rank int
	// Vector is its meaning in this text.
	Vector Vector
}

// tokenize returns at most MaxTokens ids, and the words that they spell.
func (v *vocabulary) tokenize(text string) (ids []int, words []Word) {
	ids = []int{v.start}
	for _, word := range splitWords(text) {
		longer := v.appendPieces(ids, word)
		if len(longer) >= MaxTokens {
			break
		}
		words = append(words, Word{Text: word, Pieces: len(longer) - len(ids), Rank: longer[len(ids)]})
		ids = longer
	}
	return append(ids, v.end), words
}
