package bodyscan

import (
	"bytes"
	"encoding/hex"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// escapeBlock is how many bytes are tested for escapes together.
const escapeBlock = lanes * lanes

// hasNeedlessEscape looks for an escaped character of a word or a long run. Every backslash
// is tried, since one that is itself escaped starts an escape in the next layer.
func hasNeedlessEscape(text []byte) bool {
	const stretch = 16 * escapeBlock // escapes come in crowds, and a search for each would cost more than reading on
	for at := 0; at < len(text); {
		next := bytes.IndexByte(text[at:], '\\')
		if next < 0 {
			return false
		}
		at += next
		for end := min(at+stretch, len(text)); at < end; at += escapeBlock {
			for found := oddEscapes(text[at:]); found != 0; found &= found - 1 {
				bit := bits.TrailingZeros64(found)
				if start := at + bit%lanes*lanes + bit/lanes; mayBeASCII(text[start:]) && isNeedless(text, start) {
					return true
				}
			}
		}
	}
	return false
}

// oddEscapes marks each backslash in a block that comes before an odd byte, and a few other bytes.
// Of JSON's escapes, those are only \/ and \u. A mark's lane is that of its byte, and its bit there counts the words before.
func oddEscapes(text []byte) uint64 {
	if len(text) <= escapeBlock {
		var padded [escapeBlock + 1]byte
		copy(padded[:], text)
		text = padded[:]
	}
	b := (*[escapeBlock + 1]byte)(text)
	word := func(n int) uint64 {
		// A backslash becomes 0x7f, whose top bit then changes if the next byte adds one.
		here, odd := lanesAt(b[n*lanes:]), lanesAt(b[n*lanes+1:])&eachLane
		return (((here ^ ('\\'^0x7f)*eachLane) + odd) ^ here) & topBits >> (lanes - 1 - n)
	}
	return word(0) | word(1) | word(2) | word(3) | word(4) | word(5) | word(6) | word(7)
}

// mayBeASCII is false for most of the escapes in text of another script.
func mayBeASCII(escape []byte) bool {
	return len(escape) > 1 && escape[1] == '/' || len(escape) > 3 && escape[2]|escape[3]|1 == '1'
}

func isNeedless(text []byte, at int) bool {
	if text[at] == '\\' && text[at+1] == '/' {
		return slashMayHide(text, at)
	}
	r, ok := unicodeEscape(text[at:])
	return ok && (r == '.' || r == '\\' || r == 'ſ' || (r < utf8.RuneSelf && inRun[r] == 1))
}

// slashMayHide tells an escaped slash in a long run, or in x402/payment, from one in a URL or a regular expression.
func slashMayHide(text []byte, at int) bool {
	joins := func(i int) bool { return 0 <= i && i < len(text) && (inRun[text[i]] == 1 || text[i] == '\\') }
	start, end := at, at
	for end-start < longRun && joins(start-1) {
		start--
	}
	for end-start < longRun && joins(end) {
		end++
	}
	return end-start == longRun || bytes.Contains(text[start:at], []byte("402"))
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
