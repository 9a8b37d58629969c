package bodyscan

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// longRun is the length from which letters and digits in a row could be a nonce, a signature or a payment.
const longRun = 64

// inRun is 1 for the characters of both base64 alphabets, which include those of hex.
var inRun = func() (table [256]uint8) {
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_") {
		table[c] = 1
	}
	return table
}()

func runStart(text []byte, at int) int {
	for at > 0 && inRun[text[at-1]] == 1 {
		at--
	}
	return at
}

const runBlock = 8

// allInRun tests the first runBlock bytes without a branch.
func allInRun(b []byte) bool {
	_ = b[runBlock-1]
	return inRun[b[0]]&inRun[b[1]]&inRun[b[2]]&inRun[b[3]]&inRun[b[4]]&inRun[b[5]]&inRun[b[6]]&inRun[b[7]] == 1
}

func runEnd(text []byte, at int) int {
	for at+runBlock <= len(text) && allInRun(text[at:]) {
		at += runBlock
	}
	for at < len(text) && inRun[text[at]] == 1 {
		at++
	}
	return at
}

// findLongRun returns the bounds of the first long run, or an empty range at the end of text.
// It samples blocks so spaced that every long run covers one.
func findLongRun(text []byte) (start, end int) {
	for at := 0; at+runBlock <= len(text); at += longRun - runBlock {
		if !allInRun(text[at:]) {
			continue
		}
		if start, end = runStart(text, at), runEnd(text, at+runBlock); end-start >= longRun {
			return start, end
		}
	}
	return len(text), len(text)
}

// opensJSON reports whether a run is base64 of something that starts as JSON does.
// It looks past the first byte, so that a stream is not held at a hex hash that ends a message.
func opensJSON(run []byte) bool {
	const group, byteOrderMark = 4, "\xef\xbb\xbf"
	head := decodeRun(make([]byte, 0, group), run[:group])
	switch {
	case len(head) < len(byteOrderMark):
		return false
	case head[0] == '{':
		return head[1] == '"' || head[1] == '\\' || rawjson.IsSpace(head[1])
	}
	return head[0] == '[' || rawjson.IsSpace(head[0]) || string(head) == byteOrderMark
}

// decodeRun decodes as much as it can of base64 in either alphabet.
func decodeRun(into, run []byte) []byte {
	encoding := base64.RawStdEncoding
	if bytes.IndexByte(run, '-') >= 0 || bytes.IndexByte(run, '_') >= 0 {
		encoding = base64.RawURLEncoding
	}
	decoded, _ := encoding.AppendDecode(into, run)
	return decoded
}

// nextLine returns where base64 would go on after a run that ends at end, if
// that run is a line as base64 tools write them. It can be the end of text.
func nextLine(text []byte, end int) (next int, wrapped bool) {
	const pemLine, mimeLine = 64, 76
	if length := end - runStart(text, end); length != pemLine && length != mimeLine {
		return 0, false
	}
	rest, wrapped := bytes.CutPrefix(bytes.TrimPrefix(text[end:], []byte("\r")), []byte("\n"))
	return len(text) - len(rest), len(rest) == 0 || (wrapped && inRun[rest[0]] == 1)
}

// unescape resolves the escapes in the content of a JSON string, or in any piece of one.
func unescape(content []byte) []byte {
	if bytes.IndexByte(content, '\\') < 0 {
		return content
	}
	plain := make([]byte, 0, len(content))
	for {
		at := bytes.IndexByte(content, '\\')
		if at < 0 || at == len(content)-1 {
			return append(plain, content...)
		}
		plain, content = append(plain, content[:at]...), content[at:]
		r, isUnicode := unicodeEscape(content)
		if !isUnicode {
			// An escape that JSON does not have must not join its neighbours into a word that the prefilter never saw.
			c := "?\b\f\n\r\t\"\\/"[1+strings.IndexByte(`bfnrt"\/`, content[1])]
			plain, content = append(plain, c), content[2:]
			continue
		}
		content = content[unicodeEscapeBytes:]
		if low, ok := unicodeEscape(content); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
			r, content = utf16.DecodeRune(r, low), content[unicodeEscapeBytes:]
		}
		plain = utf8.AppendRune(plain, r)
	}
}

const unicodeEscapeBytes = len(`\u0000`)

func unicodeEscape(text []byte) (rune, bool) {
	if len(text) < unicodeEscapeBytes || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], text[2:unicodeEscapeBytes]); err != nil {
		return 0, false
	}
	return rune(unit[0])<<8 | rune(unit[1]), true
}
