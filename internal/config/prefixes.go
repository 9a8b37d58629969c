package config

import (
	"iter"
	"slices"
)

// prefixIndex files values under the starts of paths. A search tries each length
// that a start has, so it grows neither with their number nor with the path.
type prefixIndex[T any] struct {
	values map[string][]T
	// lengths is in rising order.
	lengths []int
}

func (x *prefixIndex[T]) add(start string, value T) {
	if x.values == nil {
		x.values = map[string][]T{}
	}
	x.values[start] = append(x.values[start], value)
	if at, found := slices.BinarySearch(x.lengths, len(start)); !found {
		x.lengths = slices.Insert(x.lengths, at, len(start))
	}
}

// along yields the values under each start of a path, the longest first.
func (x *prefixIndex[T]) along(path string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, length := range slices.Backward(x.lengths) {
			if length > len(path) {
				continue
			}
			for _, value := range x.values[path[:length]] {
				if !yield(value) {
					return
				}
			}
		}
	}
}
