package bodyscan

import (
	"bytes"
	"encoding/base64"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// longRun is the length from which letters and digits in a row could be a nonce, a signature or a payment.
const longRun = 64

// charset is 1 for each of its characters.
type charset [256]uint8

func charsetOf(characters string) (set charset) {
	for _, c := range []byte(characters) {
		set[c] = 1
	}
	return set
}

// inRun has the characters of both base64 alphabets, which include those of hex.
var inRun = charsetOf("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_")

func runStart(text []byte, at int) int {
	for at > 0 && inRun[text[at-1]] == 1 {
		at--
	}
	return at
}

const runBlock = 8

// hasBlock tests the first runBlock bytes without a branch.
func (set *charset) hasBlock(b []byte) bool {
	_ = b[runBlock-1]
	return set[b[0]]&set[b[1]]&set[b[2]]&set[b[3]]&set[b[4]]&set[b[5]]&set[b[6]]&set[b[7]] == 1
}

// span returns where the first character from at on that is not in the set is, or the end of text.
func (set *charset) span(text []byte, at int) int {
	for at+runBlock <= len(text) && set.hasBlock(text[at:at+runBlock]) {
		at += runBlock
	}
	for at < len(text) && set[text[at]] == 1 {
		at++
	}
	return at
}

// findLongRun returns where the first long run starts, or the end of text.
// It samples blocks so spaced that every long run covers one.
func findLongRun(text []byte) int {
	for at := 0; at+runBlock <= len(text); at += longRun - runBlock {
		if !inRun.hasBlock(text[at:]) {
			continue
		}
		if start := runStart(text, at); start+longRun <= len(text) && inRun.span(text[:start+longRun], at+runBlock) >= start+longRun {
			return start
		}
	}
	return len(text)
}

func holdsLongRun(text []byte) bool { return findLongRun(text) < len(text) }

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
