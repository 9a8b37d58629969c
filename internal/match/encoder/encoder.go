// Package encoder runs a MiniLM sentence encoder inside the process: BERT's
// tokenizer, its layers, and the mean of the tokens.
package encoder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/edsrzf/mmap-go"
)

// The files of a model's folder.
const (
	WeightsFile    = "model.safetensors"
	VocabularyFile = "vocab.txt"
)

// The shape of the MiniLM family.
const (
	// Width is the size of a Vector.
	Width = 384
	// MaxTokens is the most that is read of one text.
	MaxTokens = 256

	heads      = 12
	headWidth  = Width / heads
	innerWidth = 4 * Width
	positions  = 512
)

// Encoder turns texts into vectors. It is safe for concurrent use.
type Encoder struct {
	vocabulary *vocabulary
	weights    *weights
}

// Load maps a model into memory for the rest of the process's life. The weights
// stay out of Go's heap, where they would double the collector's headroom.
func Load(dir string) (*Encoder, error) {
	folder := os.DirFS(dir)
	list, err := fs.ReadFile(folder, VocabularyFile)
	if err != nil {
		return nil, err
	}
	vocabulary, err := readVocabulary(string(list))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", VocabularyFile, err)
	}
	file, err := os.Open(filepath.Clean(filepath.Join(dir, WeightsFile)))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	mapped, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", WeightsFile, err)
	}
	weights, err := readWeights(mapped, len(vocabulary.ids))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", WeightsFile, err), mapped.Unmap())
	}
	return &Encoder{vocabulary: vocabulary, weights: weights}, nil
}

// Text is an encoded text.
type Text struct {
	Vector Vector
	Words  []Word
}

// Encode encodes texts. Several short ones cost less together than apart, and
// each gets the same result either way.
func (e *Encoder) Encode(texts ...string) []Text {
	encoded := make([]Text, len(texts))
	var batch [][]int
	tokens, first := 0, 0
	flush := func() {
		e.weights.encode(batch, encoded[first:])
		batch, tokens, first = nil, 0, first+len(batch)
	}
	for i, text := range texts {
		var ids []int
		ids, encoded[i].Words = e.vocabulary.tokenize(text)
		if tokens+len(ids) > MaxTokens {
			flush()
		}
		batch, tokens = append(batch, ids), tokens+len(ids)
	}
	if len(batch) > 0 {
		flush()
	}
	return encoded
}

// Tokens counts the tokens of a text, which is what encoding it costs.
func (e *Encoder) Tokens(text string) int {
	var ids []int
	for _, word := range splitWords(text) {
		ids = e.vocabulary.appendPieces(ids, word)
	}
	return len(ids)
}

// Alone returns a word's meaning out of any context. Words of one sort, such as
// cities, lie close together. It runs no layer, so it costs next to nothing.
func (e *Encoder) Alone(word string) Vector {
	sum := make(Vector, Width)
	for _, id := range e.vocabulary.appendPieces(nil, word) {
		sum.Add(e.weights.words[id*Width:][:Width], 1)
	}
	return sum.Normalize()
}
