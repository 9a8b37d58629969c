package caddymodule_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

var signatureInPayment = regexp.MustCompile(`"signature":"0x(\w+)"`)

func TestSecretsReachNoLogAndNoEntry(t *testing.T) {
	for name, change := range map[string]func(string) string{
		"minimal": func(config string) string { return config },
		"log and debug": func(config string) string {
			config = strings.Replace(config, "{\n", "{\ndebug\n", 1)
			return strings.ReplaceAll(config, "bind 127.0.0.1", "bind 127.0.0.1\nlog")
		},
		"handle and rewrite": func(config string) string {
			return regexp.MustCompile(`(?s)reverse_proxy .*?\}\n`).ReplaceAllString(config, "handle {\nrewrite * {path}?{query}&v=1\n${0}}\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			seller := s4.NewTLSSeller(t)
			server := s4.Start(t, change(s4.Config{Seller: seller}.String()))
			secrets := []string{s4.AgentToken, encoded(":" + s4.AgentToken), s4.OperatorToken, "in-the-query", "in-a-header", "in-the-login"}
			for _, way := range s4.Ways {
				secrets = append(secrets, failInEveryWay(newRig(t, server, seller, way, s4.AgentName))...)
			}
			dialWire(t, server.Addr("egress")).ask("GET https://user:in-the-login@"+seller.Host+"/ HTTP/1.1", "Host: "+seller.Host, proxyLogin).Expect(404, "")
			for _, entry := range server.Entries(t) {
				expectNoText(t, entry.Line, secrets...)
			}
			server.Stop()
			expectNoText(t, server.Log(), secrets...)
		})
	}
}

// failInEveryWay sends secrets on requests that end well and badly, and returns the payments' own.
func failInEveryWay(r *rig) (secrets []string) {
	request := func() *http.Request {
		payment := r.sign()
		secrets = append(secrets, payment[:60], signatureInPayment.FindStringSubmatch(decoded(r, payment))[1])
		url := fmt.Sprintf("%s?api_key=in-the-query&n=%d", r.url, len(secrets))
		return s4.NewRequest("GET", url, "", paymentHeader, payment, "X-Api-Key", "in-a-header", "api_key", "in-a-header")
	}
	r.Do(request()).Expect(200, matched)
	expectEqual(r, "the key that the seller got", r.lastRequest().Header.Get("X-Api-Key"), "in-a-header")
	r.onPayment(hangUp)
	r.Do(request()).Expect(502, "OUTCOME_UNKNOWN")
	r.onPayment(breakOff)
	expectBrokenAnswer(r, request())
	r.serve(hangUp)
	expectEqual(r, "status", r.Do(request()).Status, 502)
	return secrets
}

func TestReloadEndsATokenWhoseFileHasChanged(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{Safe4: "agent generated"}.String())
	before := readFile(t, server.Data, "tokens", "generated")
	s4.Must(t, os.Remove(filepath.Join(server.Data, "tokens", "generated")))
	server.MustRun("reload", "--config", server.ConfigFile)
	expectNoText(t, server.MustRun("env", "generated"), strings.TrimSpace(before))
}

func TestWrittenOutSecretsAreNotAutosaved(t *testing.T) {
	t.Parallel()
	config := func(token string) string {
		return s4.Block("", s4.Block("safe4", s4.Block("agent a", "token "+token))) + s4.Site("egress", "safe4_egress")
	}
	server := s4.Start(t, config("{env.TOKEN}"), s4.WithEnv("TOKEN=from-the-environment"))
	server.Reload(config("{$TOKEN}"))
	saved, err := os.ReadFile(filepath.Join(server.Dir, "config", "caddy", "autosave.json"))
	s4.Must(t, err)
	expectNoText(t, string(saved), "from-the-environment")
}
