package caddymodule_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/audit"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

func readDocs(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../docs/*.md")
	s4.Must(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, "../README.md") {
		text, err := os.ReadFile(path)
		s4.Must(t, err)
		pages[path] = string(text)
	}
	return pages
}

func TestEveryCaddyfileInTheDocsIsValid(t *testing.T) {
	t.Parallel()
	key, err := audit.NewKey()
	s4.Must(t, err)
	// Validating connects to none of these.
	server := s4.New(t, "", s4.WithEnv(
		"OPS_TOKEN=one", "RESEARCHER_TOKEN=two", "STRIPE_KEY=three", "ACTION_SECRET=four", "JUDGE_KEY=five", "CHECKPOINT_KEY="+key,
		"SLACK_WEBHOOK=https://hooks.example/x", "BASE_RPC=https://rpc.example", "DATABASE_URL=postgres://db.example/safe4",
	))
	server.Configure(s4.Config{}.String())
	server.Restart()
	authority := filepath.Join(server.Data, "pki/authorities/safe4/root")
	found := 0
	for path, page := range readDocs(t) {
		for _, block := range regexp.MustCompile("(?s)```caddyfile\n(.*?)```").FindAllStringSubmatch(page, -1) {
			found++
			file := server.WriteFile("FromDocs", strings.ReplaceAll(block[1], "/etc/safe4/ca", authority))
			if result := server.Run("validate", "--adapter", "caddyfile", "--config", file); result.Code != 0 {
				t.Errorf("%s: %s", path, result.Stderr)
			}
		}
	}
	if found == 0 {
		t.Error("the docs have no Caddyfile")
	}
}

func TestEveryLinkInTheDocsLeadsToAFile(t *testing.T) {
	for path, page := range readDocs(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
