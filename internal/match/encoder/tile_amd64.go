//go:build !purego

package encoder

import "golang.org/x/sys/cpu"

// kernels returns the kernels that this processor can run, fastest first.
func kernels() []tileFunc {
	var usable []tileFunc
	if cpu.X86.HasAVX512F {
		usable = append(usable, func(c, a, b matrix, depth int) {
			eightRowsAVX512(&c.data[0], &a.data[0], &b.data[0], c.rowStep, a.rowStep, a.colStep, b.rowStep, depth)
		})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		usable = append(usable, tileByHalves)
	}
	return append(usable, tilePortable)
}

//go:noescape
func eightRowsAVX512(c, a, b *float32, cRowStep, aRowStep, aColStep, bRowStep, depth int)
