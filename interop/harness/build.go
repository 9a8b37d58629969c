package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// safe4Binary is SAFE4_BIN, or else a build of this checkout.
var safe4Binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("SAFE4_BIN"); path != "" {
		return filepath.Abs(path)
	}
	goCommand, err := installedGo()
	if err != nil {
		return "", err
	}
	env := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "GOTOOLCHAIN") || strings.HasPrefix(setting, "GOROOT=")
	})
	return build(goCommand, env, source(".."), "./cmd/safe4")
})

var goBuyerBinary = sync.OnceValues(func() (string, error) {
	return build("go", os.Environ(), source("."), "./gobuyer")
})

func build(goCommand string, env []string, module, pkg string) (string, error) {
	binary := filepath.Join(scratch, filepath.Base(pkg))
	cmd := isolated([]string{goCommand, "build", "-o", binary, pkg}, env...)
	cmd.Dir = module
	_, err := output(cmd)
	return binary, err
}

// installedGo finds the Go that a user would build safe4 with. It passes over the newer one that
// was downloaded for this module, which `go test` puts first on PATH.
func installedGo() (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if strings.Contains(dir, "toolchain@") {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, "go")); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no installed Go on PATH: set SAFE4_BIN to a safe4 binary")
}
