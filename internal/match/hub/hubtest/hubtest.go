// Package hubtest gives tests the pinned model.
package hubtest

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/safe4-proxy/safe4/internal/match/hub"
)

var cached = sync.OnceValues(func() (string, error) { return hub.Pinned.Cached(context.Background(), nil) })

// Dir returns the model's folder. If the model cannot be had, it skips the
// test, except in CI, where it fails it.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := cached()
	switch {
	case err != nil && os.Getenv("CI") == "true":
		t.Fatalf("CI needs the model: %v", err)
	case err != nil:
		t.Skipf("no model: %v", err)
	}
	return dir
}
