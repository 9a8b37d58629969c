//go:build !purego

package encoder

// kernels returns the kernels that this processor can run, fastest first.
func kernels() []tileFunc { return []tileFunc{tileByHalves, tilePortable} }
