package semantic

import (
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
)

// Name is a proper name in a task.
type Name struct{ text, spelling string }

// Rivals returns the names that are of the same sort as a word, as Lisbon is for
// Oslo. MSFT has none beside Microsoft. It runs no layer of the encoder.
func (m *Model) Rivals(word string, names []Name) (rivals []string) {
	const sameSort, mostRivals = 0.19, 6
	if len(names) == 0 || slices.ContainsFunc(names, func(name Name) bool { return abbreviates(word, name.text) }) {
		return nil
	}
	alone := m.encoder.Alone(word)
	for _, name := range names {
		if len(rivals) < mostRivals && m.encoder.Alone(name.spelling).Dot(alone) >= sameSort {
			rivals = append(rivals, name.text)
		}
	}
	return rivals
}

// Swaps tells whether a word stands for none of its rivals: Oslo for Lisbon, but not Portugal.
func (m *Model) Swaps(word string, rivals []string) bool {
	const sameThing = 0.7
	encoded := m.encoder.Encode(append([]string{word}, rivals...)...)
	return best(0, encoded[1:], func(name *encoder.Text) float64 { return name.Vector.Dot(encoded[0].Vector) }) < sameThing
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
