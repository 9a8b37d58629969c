package config_test

import (
	"fmt"
	"testing"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/netguard"
)

// sized has that many agents, services with hosts of their own, and services on one host.
func sized(t testing.TB, size int) *config.Policy {
	var settings config.Config
	for i := range size {
		name, host, path := fmt.Sprint("a", i), fmt.Sprintf("s%d.example.com", i), fmt.Sprint("/s", i)
		settings.Agents = append(settings.Agents, config.Agent{Name: name, Token: &name, Task: &config.Task{ID: name, Text: name, Counterparties: []string{host}}})
		settings.Services = append(settings.Services, config.Service{Match: host, PayTo: []string{"any"}},
			config.Service{Match: "market.example.com" + path, Headers: map[string]string{"Key": name}, Approve: routesOf("* " + path + "/refunds*")})
	}
	policy, err := settings.Compile(func(secret string) (string, error) { return secret, nil })
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// lookUps are what a request asks of a policy. Each reports whether the answer is right.
func lookUps(policy *config.Policy) map[string]func() bool {
	visit := config.Visit{Agent: "a0", Methods: []string{"GET"}, Scheme: "https", Host: "market.example.com:443", Path: "/s0/prices"}
	return map[string]func() bool{
		"Find by host": func() bool { return policy.Services.Find("s0.example.com:443", "/v1/prices").AnyPayee },
		"Find by path": func() bool { return policy.Services.Find(visit.Host, visit.Path).Name == "market.example.com/s0" },
		"Access": func() bool {
			access := policy.Services.Access(visit)
			return access.Header != nil && !access.NeedsApproval
		},
		"PinsPayee": func() bool { return !policy.PinsPayee(visit.Host) },
		"Token":     func() bool { return policy.Tokens.Agent(config.HashToken("a0")) != nil },
		"Authority": func() bool { host, _ := netguard.Authority(visit.Host, "https"); return host == visit.Host },
	}
}

func TestLookUpsAllocateNothing(t *testing.T) {
	for name, lookUp := range lookUps(sized(t, 20)) {
		if allocations := testing.AllocsPerRun(10, func() { lookUp() }); allocations > 0 || !lookUp() {
			t.Errorf("%s: %v allocations, and right is %t", name, allocations, lookUp())
		}
	}
}

func BenchmarkLookUp(b *testing.B) {
	for _, size := range []int{1, 1000, 10_000} {
		for name, lookUp := range lookUps(sized(b, size)) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					lookUp()
				}
			})
		}
	}
}
