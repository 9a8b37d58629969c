package encoder

import "testing"

// EachKernel runs a test once with each kernel that this processor has.
func EachKernel(t *testing.T, test func(*testing.T)) {
	defer func(fastest tileFunc) { tile = fastest }(tile)
	for _, tile = range kernels() {
		t.Run("kernel", test)
	}
}

// IDs returns the tokens of a text.
func (e *Encoder) IDs(text string) []int {
	ids, _ := e.vocabulary.tokenize(text)
	return ids
}
