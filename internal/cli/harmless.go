package cli

import (
	"fmt"
	"strings"
	"unicode"
)

// harmless keeps a seller's or an agent's text from steering a terminal.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// harmlessJSON is the same value, with escapes for the characters that JSON
// allows as they are and a terminal may obey.
func harmlessJSON(text []byte) string {
	var escaped strings.Builder
	for _, r := range string(text) {
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			_, _ = fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
