//go:build deploy

package deploy_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	output(t, tool(t, "actionlint", "-shellcheck", safe4test.NeedTool(t, "shellcheck")))
}

func TestReleaseConfigPassesGoReleaser(t *testing.T) {
	t.Parallel()
	// The check wants a repository with a remote, which a clone need not have.
	repository := t.TempDir()
	output(t, tool(t, "git", "init", repository))
	output(t, tool(t, "git", "-C", repository, "remote", "add", "origin", "https://github.com/safe4-proxy/safe4"))
	config, err := filepath.Abs("../.goreleaser.yaml")
	safe4test.Must(t, err)
	check := tool(t, "goreleaser", "check", config)
	check.Dir = repository
	output(t, check)
}

func TestBuildContextHoldsEveryPackageOfTheBinary(t *testing.T) {
	t.Parallel()
	rules := strings.Fields(read(t, "../.dockerignore"))
	for pkg := range strings.FieldsSeq(output(t, tool(t, "go", "list", "-deps", "./cmd/safe4"))) {
		inside, ours := strings.CutPrefix(pkg, "github.com/safe4-proxy/safe4/")
		if folder, _, _ := strings.Cut(inside, "/"); ours && !slices.Contains(rules, "!"+folder) {
			t.Errorf(".dockerignore leaves out %s", inside)
		}
	}
}
