package config_test

import (
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/config"
)

func servicesOf(t *testing.T, entries ...config.Service) *config.Services {
	t.Helper()
	policy, err := (&config.Config{Services: entries}).Compile(nil)
	if err != nil {
		t.Fatal(err)
	}
	return &policy.Services
}

func TestLongestServiceMatchWins(t *testing.T) {
	const payee = "0x1111111111111111111111111111111111111111"
	services := servicesOf(t,
		config.Service{Match: "*.example.com", Category: "wild"},
		config.Service{Match: "https://API.example.com/", Category: "host", PayTo: []string{payee}},
		config.Service{Match: "api.example.com:8443", Category: "port"},
		config.Service{Match: "api.example.com/v1/cards*", Category: "path"},
	)
	for destination, want := range map[string]string{
		"a.b.example.com:443 /": "wild", "example.com:443 /": "", "badexample.com:443 /": "", "api.example.com.test:443 /": "",
		"api.example.com:443 /": "host", "api.example.com:8443 /": "port", "api.example.com:443 /v1/cardsharp": "host",
		"api.example.com:8443 /v1/cards": "path", "api.example.com:80 /v1/cards/1": "path", "api.example.com:443 //V1/./x/../Cards/": "path",
		`api.example.com:443 /v1;a\cards;b=1`: "path",
	} {
		host, path, _ := strings.Cut(destination, " ")
		got := services.Find(host, path)
		if got.Category != want || (len(got.PayTo) == 1) != (want != "" && want != "wild") {
			t.Errorf("%s: got %+v, want %q", destination, got, want)
		}
	}
}

func TestTunnelPatternsThatOverlapAService(t *testing.T) {
	services := servicesOf(t, config.Service{Match: "api.one.test:8443/v1"}, config.Service{Match: "*.two.test"})
	for pattern, want := range map[string]bool{
		"api.one.test": true, "*.one.test": true, "*.test": true, "a.two.test:1": true, "*.a.two.test": true,
		"api.one.test:443": false, "one.test": false, "two.test": false, "*.three.test": false,
	} {
		if _, got := services.Overlap(pattern); got != want {
			t.Errorf("%s: got %v", pattern, got)
		}
	}
}

func TestPolicyHashFollowsRulesAndNotSecrets(t *testing.T) {
	hashOf := func(token, text string) string {
		settings := config.Config{Agents: []config.Agent{{Name: "a", Token: &token, Task: &config.Task{ID: "t", Text: text}}}}
		policy, err := settings.Compile(func(secret string) (string, error) { return secret, nil })
		if err != nil {
			t.Fatal(err)
		}
		return policy.Hash
	}
	if first := hashOf("one", "research"); first != hashOf("two", "research") || first == hashOf("one", "shopping") {
		t.Error("the hash must change with the task, and not with the token")
	}
}
