package redact_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/redact"
)

func TestOnlyCredentialsAreMaskedInAnEcho(t *testing.T) {
	secrets := redact.SecretsIn(http.Header{
		"Authorization": {"Bearer abc/defgh"}, "Cookie": {"a=1; sid=0123456789; b=2"},
		"Accept": {"application/json"}, "Stripe-Version": {"2024-06-20"},
	})
	got := secrets.Text(`Bearer abc/defgh abc\/defgh abc%2Fdefgh 0123456789 application/json 2024-06-20`)
	if want := "Bearer ********* ********** *********** ********** application/json 2024-06-20"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAStreamIsMaskedHoweverItIsCut(t *testing.T) {
	secrets := redact.Secrets{"aabaabab", "babbbaaab"}
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "aab", "aabab", "babb", "baaab", "\n"})).Draw(t, "pieces")
		var readers []io.Reader
		for _, piece := range pieces {
			readers = append(readers, strings.NewReader(piece))
		}
		want := secrets.Text(strings.Join(pieces, ""))
		if strings.Contains(want, secrets[0]) || strings.Contains(want, secrets[1]) {
			t.Fatalf("a secret is left in %q", want)
		} else if err := iotest.TestReader(secrets.Reader(io.MultiReader(readers...)), []byte(want)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestABrokenStreamKeepsBackOnlyTheStartOfASecret(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("data: 1\n\nsecret-"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if got, err := io.ReadAll(redact.Secrets{"secret-key"}.Reader(broken)); string(got) != "data: 1\n\n" || err == nil {
		t.Errorf("got %q, %v", got, err)
	}
}
