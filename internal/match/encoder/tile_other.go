//go:build !(amd64 || arm64) || purego

package encoder

func kernels() []tileFunc { return []tileFunc{tilePortable} }
