package cli_test

import (
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestMain(m *testing.M) {
	beAgentIfAsked()
	s4.Main(m)
}

func expectAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
