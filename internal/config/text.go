package config

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"
)

var (
	asTyped     = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`, "–", "-", "…", "...", "\ufeff", "", "\u200b", "", "\u00ad", "")
	plainSpaces = strings.NewReplacer("\u00a0", " ")
)

// tidy undoes what editors do to prose, so that the same words make the same
// policy. It keeps line breaks, which end a clause for the matcher.
func tidy(prose string) string {
	var lines []string
	for line := range strings.Lines(asTyped.Replace(prose)) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return norm.NFC.String(strings.Join(lines, "\n"))
}

// CheckSaved names the fault in a file that Caddy will read as it is, and would
// misread or refuse for no clear reason.
func CheckSaved(name string, content []byte, takesMark bool) error {
	switch {
	case bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")):
		return fmt.Errorf("%s is saved as UTF-16: save it as UTF-8", name)
	case !takesMark && bytes.HasPrefix(content, []byte("\ufeff")):
		return fmt.Errorf("%s starts with a byte-order mark: save it as UTF-8 without one", name)
	case bytes.ContainsRune(content, '\r') && !bytes.ContainsRune(content, '\n'):
		return fmt.Errorf("%s ends its lines with CR alone: save it with LF or CRLF", name)
	}
	return nil
}
