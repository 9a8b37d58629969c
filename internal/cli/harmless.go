package cli

import (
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
