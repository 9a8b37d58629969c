package caddymodule_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/audit"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

// The tests in deploy run the Caddyfiles there.
func readDocs(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"../*.md", "../docs/*.md", "../interop/*.md"} {
		paths, err := filepath.Glob(pattern)
		s4.Must(t, err)
		for _, path := range paths {
			pages[path] = readFile(t, path)
		}
	}
	return pages
}

var (
	fencedBlock   = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	configuration = regexp.MustCompile(`(?m)^\s*(safe4 \{|safe4_(egress|firewall|api|console)\b|"apps":)`)
	codeSpan      = regexp.MustCompile("`([^`]+)`")
)

// codeSpans lists the code in a page's prose and tables.
func codeSpans(page string) (spans []string) {
	for _, span := range codeSpan.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		spans = append(spans, span[1])
	}
	return spans
}

func TestEveryConfigurationInTheDocsIsValid(t *testing.T) {
	t.Parallel()
	key, err := audit.NewKey()
	s4.Must(t, err)
	// Validating connects to none of these.
	server := s4.Start(t, s4.Config{}.String(), s4.WithEnv(
		"OPS_TOKEN=one", "RESEARCHER_TOKEN=two", "STRIPE_KEY=three", "ACTION_SECRET=four", "JUDGE_KEY=five", "CHECKPOINT_KEY="+key,
		"SLACK_WEBHOOK=https://hooks.example/x", "BASE_RPC=https://rpc.example", "DATABASE_URL=postgres://db.example/safe4",
	))
	faults := func(page string) (found string) {
		for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
			if block[1] == "caddyfile" || configuration.MatchString(block[2]) {
				server.Configure(strings.ReplaceAll(block[2], "/etc/safe4/ca", filepath.Join(server.Data, "pki/authorities/safe4/root")))
				if result := server.Run("validate", "--config", server.ConfigFile); result.Code != 0 {
					found += result.Stderr
				}
			}
		}
		return found
	}
	pages := readDocs(t)
	for path, page := range pages {
		expectEqual(t, path, faults(page), "")
	}
	broken := replacing("```caddyfile", "```", "daily 500", "daily lots", `"budget"`, `"budgett"`)(pages["../docs/configuration.md"])
	expectText(t, faults(broken), "lots", "budgett")
}

// blocksOfOptions holds each block, with a %s where a line can go.
func blocksOfOptions() (caddyfiles []string) {
	for _, block := range []string{
		"%s", "limits {\n%s\n}", "judge http://judge.example {\n%s\n}", "actions {\n%s\n}", "notify http://hook.example {\n%s\n}", "watch {\n%s\n}",
		"asset base 0x1111111111111111111111111111111111111111 {\n%s\n}", "service a.example {\n%s\n}", "price 1 {\n%s\n}",
		"agent a {\n%s\n}", "agent a {\nlimits {\n%s\n}\n}", "agent a {\ntask t {\n%s\n}\n}",
	} {
		caddyfiles = append(caddyfiles, s4.Block("", s4.Block("safe4", block)))
	}
	return append(caddyfiles, s4.Block(":1", "safe4_egress {\n%s\n}"), s4.Block(":1", "safe4_firewall {\n%s\n}"))
}

func TestDocsNameEveryOptionAndWriteItRight(t *testing.T) {
	t.Parallel()
	blocksOf := map[string][]string{}
	for _, caddyfile := range blocksOfOptions() {
		_, err := adapt(fmt.Sprintf(caddyfile, "unknown"))
		_, names, found := strings.Cut(fmt.Sprint(err), `"unknown": use `)
		expectEqual(t, "whether a block lists its options", found, true)
		for name := range strings.SplitSeq(names, ", ") {
			blocksOf[name] = append(blocksOf[name], caddyfile)
		}
	}
	mentioned, schematic := map[string]bool{}, regexp.MustCompile(`\b[A-Z]+\b|…|\||\{ |^store postgres$`)
	for path, page := range readDocs(t) {
		for _, span := range codeSpans(page) {
			name, _, hasValue := strings.Cut(span, " ")
			if mentioned[name] = true; blocksOf[name] == nil || !hasValue || schematic.MatchString(span) {
				continue
			}
			// A block that lacks something else is blamed on a line of its own.
			if !slices.ContainsFunc(blocksOf[name], func(caddyfile string) bool {
				_, err := adapt(fmt.Sprintf(caddyfile, span))
				before, _, _ := strings.Cut(caddyfile, "%s")
				line := fmt.Sprintf(`Caddyfile:%d\b`, 1+strings.Count(before, "\n"))
				return !regexp.MustCompile(line).MatchString(fmt.Sprint(err))
			}) {
				t.Errorf("%s: no block takes the line `%s`", path, span)
			}
		}
	}
	for name := range blocksOf {
		if !mentioned[name] {
			t.Errorf("no page describes the option %s", name)
		}
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	pages := readDocs(t)
	link, heading, mark := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for path, page := range pages {
		for _, found := range link.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), func(title []string) bool {
				return strings.ReplaceAll(mark.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s has no heading for #%s", path, target, anchor)
			}
		}
	}
}
