package bodyscan

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/safe4-proxy/safe4/x402/internal/mutatetest"
)

func TestShortcutsProperty(t *testing.T) { shortcutsProperty().Check(t) }
func FuzzShortcuts(f *testing.F)         { shortcutsProperty().Fuzz(f) }

// Each fast path agrees with the slow and obvious way.
func shortcutsProperty() mutatetest.Property {
	payment := `{"payload":{"signature":"0x` + strings.Repeat("ab", 65) + `"},"x402Version":1}`
	encoded := base64.StdEncoding.EncodeToString([]byte(payment))
	anyLongRun := regexp.MustCompile(`[A-Za-z0-9+/_-]{64,}`)
	return mutatetest.Property{
		Samples: []string{
			payment, encoded, strconv.Quote(payment), `{"a":"\n` + encoded + `"}`, `["\u0022` + encoded + `"]`,
			`{"x402/payment":{}}`, `{"method":"sendBundle"}`, `a\ud83d\ude00\t\u00e9\\`, strings.Replace(payment, "x402Version", "validBefore", 1),
		},
		Holds: func(t mutatetest.T, input []byte) {
			if f := scanAll(input); !mayHold(input) && f.Fault != TooDeep && (f.Pays() || f.Rails != nil) {
				t.Fatalf("the prefilter hides %+v", f)
			}
			if start := findLongRun(input); start != append(anyLongRun.FindIndex(input), len(input))[0] {
				t.Fatalf("found a run at %d", start)
			}
			var want string
			if json.Unmarshal([]byte(`"`+string(input)+`"`), &want) == nil && utf8.Valid(input) && string(unescape(input)) != want {
				t.Fatalf("unescaped to %q, want %q", unescape(input), want)
			}
		},
	}
}

func TestEveryMethodIsSeenAtEveryAlignment(t *testing.T) {
	for method, rail := range methods {
		for indent := range 2 * stride {
			body := strings.Repeat(" ", indent) + `{"method":"` + strings.ToUpper(method) + `"}`
			if f := Scan([]byte(body)); len(f.Rails) != 1 || f.Rails[0] != rail {
				t.Errorf("%s: %+v", body, f)
			}
		}
	}
}
