// Package mutatetest checks one property of a parser in two ways: on a fixed
// series of damaged samples in every test run, and under Go's fuzzer.
package mutatetest

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// T is what testing and rapid have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Property is something that must hold for any input.
type Property struct {
	Samples []string
	Holds   func(t T, input []byte)
}

// splinters are the bytes most likely to change how JSON, base64 or a header is read.
var splinters = []string{
	`"`, `\`, `{`, `}`, `[`, `]`, `,`, `:`, ` `, "\n", "\r", `=`, `-`, `0`, `A`, `null`, `\u0034`, `\/`, "\xff", "\x00", `ſ`,
	`"a":1,`, `"amount":"9",`, `"Payload":{},`, `"x402Version":2,`,
}

// Check tries the property on damaged samples. The seed is fixed unless -rapid.seed sets it.
func (p Property) Check(t *testing.T) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "402", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		input := []byte(p.Samples[spread(t, len(p.Samples))])
		for range rapid.IntRange(0, 3).Draw(t, "edits") {
			start := spread(t, len(input)+1)
			end := min(start+rapid.IntRange(0, 3).Draw(t, "cut"), len(input))
			input = slices.Concat(input[:start], []byte(rapid.SampledFrom(splinters).Draw(t, "splinter")), input[end:])
		}
		p.Holds(t, input)
	})
}

// spread draws evenly below n, where rapid would favour small numbers.
func spread(t *rapid.T, n int) int {
	const prime = 1_000_003
	return rapid.IntRange(0, 1<<30).Draw(t, "position") * prime % n
}

// Fuzz hands the property to Go's fuzzer.
func (p Property) Fuzz(f *testing.F) {
	for _, sample := range p.Samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, input []byte) { p.Holds(t, input) })
}
