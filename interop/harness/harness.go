// Package harness runs the real safe4 binary among programs built on the official x402 SDKs.
// Everything listens on loopback. The peers are shared and keep one record of payments, so tests
// that use them must not run in parallel.
package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// scratch holds what all tests share: binaries and the sellers' certificate.
var scratch string

// Main runs the tests and then stops what they shared. Call it from TestMain.
func Main(m *testing.M) int {
	var err error
	if scratch, err = os.MkdirTemp("", "safe4-interop-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(scratch)
	defer func() { stopPeers() }()
	return m.Run()
}

// source returns the absolute form of a path that is relative to the interop folder.
func source(path string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", path)
}

// requireInstalled skips the test when path is missing, except in CI, where a skip would hide a broken set-up.
func requireInstalled(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(source(path)); err == nil {
		return
	}
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("interop/%s is missing: run `.ci/run packages` in the repository's root", path)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
