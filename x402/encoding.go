package x402

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// maxDigits is the length of the largest 256-bit number.
const maxDigits = 78

func canonical(a common.Address) string { return encodeHex(a[:]) }

// encodeHex allocates only its result, for a word or less.
func encodeHex(data []byte) string {
	return string(hex.AppendEncode(append(make([]byte, 0, len("0x")+2*wordBytes), "0x"...), data))
}

// decodeHex fills into from 0x-prefixed text of exactly that size.
func decodeHex(into, text []byte) bool {
	if len(text) != 2+2*len(into) || text[0] != '0' || (text[1] != 'x' && text[1] != 'X') {
		return false
	}
	_, err := hex.Decode(into, text[2:])
	return err == nil
}

// decimal reads digits and nothing else: the SDKs disagree on signs, spaces and hex.
func decimal(text string) (n uint256.Int, ok bool) {
	if text == "" || len(text) > maxDigits || strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' }) {
		return n, false
	}
	ok = n.SetFromDecimal(text) == nil
	return n, ok
}

// decodeBase64 reads either alphabet, with or without padding.
func decodeBase64(text string) ([]byte, bool) {
	encoding := base64.RawStdEncoding
	if strings.IndexByte(text, '-') >= 0 || strings.IndexByte(text, '_') >= 0 {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	return data, err == nil
}

// isRawJSON tells a header that holds JSON as it is from one that holds base64.
func isRawJSON(value string) bool { return strings.HasPrefix(strings.TrimSpace(value), "{") }

// decodeHeader returns the JSON text in the value of an x402 header.
func decodeHeader(value string) ([]byte, bool) {
	if isRawJSON(value) {
		return []byte(value), true
	}
	return decodeBase64(strings.TrimSpace(value))
}

// asUTF8 reads text that is not UTF-8 as Latin-1, which is what legacy v1 software writes.
func asUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	converted := make([]byte, 0, 2*len(text))
	for _, c := range text {
		converted = utf8.AppendRune(converted, rune(c))
	}
	return converted
}

// textOf is a value as text for people and for comparison.
func textOf(v rawjson.Value) string { return string(asUTF8(v.Bytes())) }
