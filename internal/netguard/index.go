package netguard

import (
	"iter"
	"net"
	"net/url"
	"strings"
)

// HostIndex files values under patterns from ParsePattern, so that finding those
// of a host takes no longer when there are more.
type HostIndex[T any] map[patternKey]T

// patternKey has a host or, for *.domain, ".domain". An empty port is any.
type patternKey struct{ name, port string }

func keyOf(pattern string) patternKey {
	parts := url.URL{Host: pattern}
	return patternKey{strings.TrimPrefix(parts.Hostname(), "*"), parts.Port()}
}

// Set files a value under a pattern.
func (x HostIndex[T]) Set(pattern string, value T) { x[keyOf(pattern)] = value }

// Get returns the value of this very pattern.
func (x HostIndex[T]) Get(pattern string) T { return x[keyOf(pattern)] }

// Matches yields the value of each pattern that a host:port fits, as
// decision.HostMatches has it, the most exact first.
func (x HostIndex[T]) Matches(hostPort string) iter.Seq[T] {
	return func(yield func(T) bool) {
		name, port, _ := net.SplitHostPort(hostPort)
		for name != "" {
			for _, port := range [...]string{port, ""} {
				if value, found := x[patternKey{name, port}]; found && !yield(value) {
					return
				}
			}
			dot := strings.IndexByte(name[1:], '.')
			if dot < 0 {
				return
			}
			name = name[1+dot:]
		}
	}
}

// Hosts is a set of patterns.
type Hosts HostIndex[struct{}]

// Add adds patterns that ParsePattern has read.
func (h Hosts) Add(patterns ...string) {
	for _, pattern := range patterns {
		h[keyOf(pattern)] = struct{}{}
	}
}

// Has reports whether a host:port fits one of the patterns.
func (h Hosts) Has(hostPort string) bool {
	for range HostIndex[struct{}](h).Matches(hostPort) {
		return true
	}
	return false
}
