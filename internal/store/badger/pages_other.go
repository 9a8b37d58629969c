//go:build !linux

package badger

func cacheAhead(string) {}
