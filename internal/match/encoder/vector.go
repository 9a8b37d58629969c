package encoder

import (
	"math"
	"slices"
)

// Vector is a meaning. Those that the encoder returns have length one, so their
// dot product is their cosine similarity.
type Vector []float32

// Dot returns the dot product of two vectors of the same size.
func (v Vector) Dot(other Vector) float64 {
	var even, odd float32
	other = other[:len(v)]
	for i := 1; i < len(v); i += 2 {
		even += v[i-1] * other[i-1]
		odd += v[i] * other[i]
	}
	if last := len(v) - 1; last%2 == 0 {
		even += v[last] * other[last]
	}
	return float64(even + odd)
}

// Add adds a multiple of another vector.
func (v Vector) Add(other Vector, times float64) {
	for i, x := range other {
		v[i] += float32(times) * x
	}
}

// Normalize scales the vector to length one, unless it is zero, and returns it.
func (v Vector) Normalize() Vector {
	if length := float32(math.Sqrt(v.Dot(v))); length > 0 {
		for i := range v {
			v[i] /= length
		}
	}
	return v
}

// Table holds many vectors, laid out to be compared with another all at once.
type Table struct {
	// panels holds a tile's width of vectors each, so that a kernel reads memory in order.
	panels []matrix
	size   int
}

// NewTable copies vectors of size Width.
func NewTable(vectors []Vector) *Table {
	t := &Table{size: len(vectors)}
	for group := range slices.Chunk(vectors, tileCols) {
		panel := matrix{data: make([]float32, Width*tileCols), rowStep: tileCols, colStep: 1}
		for col, vector := range group {
			for row, x := range vector {
				panel.data[row*tileCols+col] = x
			}
		}
		t.panels = append(t.panels, panel)
	}
	return t
}

// Dots returns the dot product of v with each vector of the table.
func (t *Table) Dots(v Vector) []float32 {
	// With a row step of zero, all rows of a tile are the same one.
	dots := matrix{data: make([]float32, t.size+tileCols), colStep: 1}
	for i, panel := range t.panels {
		multiply(dots.from(0, i*tileCols), matrix{data: v, colStep: 1}, panel, 1, tileCols, Width)
	}
	return dots.data[:t.size]
}
