package netguard_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/netguard"
)

func TestIndexFindsThePatternsThatAHostFits(t *testing.T) {
	patterns := rapid.StringMatching(`((\*\.)?(a?b\.){0,2}[ab]|\[::1\]|10\.0\.0\.1)(:443|:80)?`)
	hosts := rapid.StringMatching(`((\*\.)?(a?b\.){0,3}[ab]|\[::1\]|10\.0\.0\.1):(443|80)`)
	rapid.Check(t, func(t *rapid.T) {
		index, set, host := netguard.HostIndex[string]{}, netguard.Hosts{}, hosts.Draw(t, "host")
		var want []string
		for _, pattern := range rapid.SliceOfNDistinct(patterns, 10, 30, rapid.ID).Draw(t, "patterns") {
			index.Set(pattern, pattern)
			set.Add(pattern)
			if decision.HostMatches(pattern, host) {
				want = append(want, pattern)
			}
		}
		slices.Sort(want)
		if got := slices.Sorted(index.Matches(host)); !slices.Equal(got, want) || set.Has(host) != (want != nil) {
			t.Fatalf("got %v and %t, want %v", got, set.Has(host), want)
		}
	})
}
