package bodyscan

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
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
	withSlashes := base64.StdEncoding.EncodeToString([]byte(`{"a":"` + strings.Repeat("?", 60) + `",` + payment[1:]))
	anyLongRun := regexp.MustCompile(`[A-Za-z0-9+/_-]{64,}`)
	return mutatetest.Property{
		Samples: []string{
			payment, encoded, strconv.Quote(payment), `{"a":"\n` + encoded + `"}`, `["\u0022` + encoded + `"]`,
			`{"x402/payment":{}}`, `{"method":"sendBundle"}`, `a\ud83d\ude00\t\u00e9\\`, strings.Replace(payment, "x402Version", "validBefore", 1),
			`{"x402\/payment":{}}`, strconv.Quote(`{"url":"https:\/\/a.example\/b","p":"` + strings.ReplaceAll(withSlashes, "/", `\/`) + `"}`),
			`[1, -2.5e3,` + strings.Repeat("7", 70) + `,4,` + encoded + `,5]`, strings.Repeat(`\u4e2d\n\u00e9é\\`, 9),
		},
		Holds: func(t mutatetest.T, input []byte) {
			if f := scanAll(input); !mayHold(input) && f.Fault != TooDeep && (f.Pays() || f.Rails != nil) {
				t.Fatalf("the prefilter hides %+v", f)
			}
			if start := findLongRun(input); start != append(anyLongRun.FindIndex(input), len(input))[0] {
				t.Fatalf("found a run at %d", start)
			}
			needless := false
			for at := range len(input) - 1 {
				needless = needless || isNeedless(input, at)
			}
			if hasNeedlessEscape(input) != needless {
				t.Fatalf("a needless escape: want %v", needless)
			}
			if stop := nextStop(input, 0); stop != bytes.IndexFunc(append(input, 0), func(r rune) bool { return r < ' ' || r == '"' }) {
				t.Fatalf("a string stops at %d", stop)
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

func TestNoEscapeHidesAKeyAtAnyAlignment(t *testing.T) {
	for name, k := range keys {
		for at, letter := range name {
			escapes := []string{fmt.Sprintf(`\u%04x`, letter), fmt.Sprintf(`\\u%04X`, letter)}
			if letter == '/' {
				escapes = append(escapes, `\/`, `\\\/`, strings.Repeat(`\`, 127)+"/")
			}
			for _, escape := range escapes {
				for indent := range escapeBlock + 1 {
					text := `\n` + strings.Repeat(" ", indent) + `"` + name[:at] + escape + name[at+utf8.RuneLen(letter):] + `"`
					if k.telltale() && !mayHold([]byte(text)) {
						t.Fatalf("the prefilter hides %s", text)
					}
				}
			}
		}
	}
}

func TestUsualEscapesNeedNoScan(t *testing.T) {
	if text := strings.Repeat(`"https:\/\/example.com\/a\/b", \"\u003cb\u003e\u4e2d\u00e9\n`, 40); mayHold([]byte(text)) {
		t.Error("the prefilter lets through", text)
	}
}
