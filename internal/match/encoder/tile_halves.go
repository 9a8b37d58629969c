//go:build (amd64 || arm64) && !purego

package encoder

// tileByHalves serves AVX2 and NEON, whose registers hold half a tile.
func tileByHalves(c, a, b matrix, depth int) {
	for row := 0; row < tileRows; row += tileRows / 2 {
		fourRows(&c.data[row*c.rowStep], &a.data[row*a.rowStep], &b.data[0], c.rowStep, a.rowStep, a.colStep, b.rowStep, depth)
	}
}

//go:noescape
func fourRows(c, a, b *float32, cRowStep, aRowStep, aColStep, bRowStep, depth int)
