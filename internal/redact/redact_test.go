package redact_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/redact"
)

func TestURLLosesCredentials(t *testing.T) {
	for target, want := range map[string]string{
		"/v1?q=prices&API_KEY=abc&access%5Ftoken=abc&sig=abc": "/v1?q=prices&API_KEY=***&access%5Ftoken=***&sig=***",
		"https://user:p@ss@host/a@b?x=1":                      "https://***@host/a@b?x=1",
		"/v3/9aa3d95b3bc440fa88ea12eaa4456161/x":              "/v3/***/x",
		"/v2/Qm3x_Tr8-kLp0aZ4-w9Yh2N_bV6cD1eF":                "/v2/***",
		"/?k=3f2b8c1e-9d4a-4e7f-b2c6-5a1d0e8f7b3c":            "/?k=***",
		"/0x" + strings.Repeat("1b", 65):                      "/***",
	} {
		if got := redact.URL(target); got != want {
			t.Errorf("%s: got %s, want %s", target, got, want)
		}
	}
}

func TestURLKeepsWhatSaysWhatIsBought(t *testing.T) {
	for _, target := range []string{
		"https://data.example.com/v1/competitor-pricing-report-q4-2026-b2b?keyword=saas&author=smith&key=",
		"/Competitor_Pricing_Report_2026_Q4/getHistoricalPricesByTickerSymbol?from=2026-01-02T15:04:05Z",
		"/balance/0x209693Bc6afc0C5328bA36FaF03C514EF312287C?at=12345678901234567890123",
		"/users/@name?next=https://example.com/",
	} {
		if got := redact.URL(target); got != target {
			t.Errorf("%s: got %s", target, got)
		}
	}
}

func TestRandomKeysAreMasked(t *testing.T) {
	random, key, missed := rand.NewChaCha8([32]byte{}), make([]byte, 24), 0
	for range 1000 {
		_, _ = random.Read(key)
		if !strings.Contains(redact.Text(base64.RawURLEncoding.EncodeToString(key)), redact.Mask) {
			missed++
		}
	}
	// A guess from shape alone misses the odd key that looks like words.
	if missed > 10 {
		t.Errorf("%d of 1000 keys were missed", missed)
	}
}

func TestHeaderIsMaskedInACopy(t *testing.T) {
	header := http.Header{"X-Api-Key": {"secret"}, "Accept": {"*/*"}}
	if got := fmt.Sprint(redact.Header(header), header); got != "map[Accept:[*/*] X-Api-Key:[***]] map[Accept:[*/*] X-Api-Key:[secret]]" {
		t.Error(got)
	}
}

func TestShortenCutsBetweenCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, limit := rapid.String().Draw(t, "text"), rapid.IntRange(0, 20).Draw(t, "limit")
		got := redact.Shorten(text, limit)
		if !utf8.ValidString(got) || len(got) > limit+len("…") || (len(text) <= limit) && got != text || !strings.HasPrefix(text, strings.TrimSuffix(got, "…")) {
			t.Fatalf("got %q", got)
		}
	})
}
