//go:build !linux

package cli

// hideFromChildren has nothing to work with on this system.
func hideFromChildren() {}
