package x402

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/safe4-proxy/safe4/decision"
)

// maxQuotedBytes fits any address or network, and is too short for a signature in any encoding.
const maxQuotedBytes = 48

func malformed(format string, args ...any) error {
	return decision.Refuse(decision.PaymentMalformed, format, args...)
}

func unsupported(format string, args ...any) error {
	return decision.Refuse(decision.PaymentUnsupported, format, args...)
}

func mismatch(format string, args ...any) error {
	return decision.Refuse(decision.TermsMismatch, format, args...)
}

func badSignature(format string, args ...any) error {
	return decision.Refuse(decision.SignatureInvalid, format, args...)
}

// quoted makes untrusted text fit for a sentence.
func quoted(text string) string {
	if len(text) > maxQuotedBytes {
		return strconv.Quote(clip(text, maxQuotedBytes/2) + "…")
	}
	return strconv.Quote(text)
}

// clip cuts text to at most limit bytes of valid UTF-8, and lets go of the rest.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = strings.Clone(text[:limit])
	}
	if utf8.ValidString(text) { // many times as quick
		return text
	}
	return strings.ToValidUTF8(text, "")
}

// longEncoded matches more encoded bytes in a row than a hash has.
var longEncoded = regexp.MustCompile(`[0-9A-Za-z+/]{80,}`)

// withoutSecrets shortens a stranger's text, and cuts out whatever could be a signature or a payment that it echoes.
func withoutSecrets(text string) string {
	const maxBytes = 256
	return clip(longEncoded.ReplaceAllLiteralString(clip(text, 16*maxBytes), "…"), maxBytes)
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*decision.Refusal](err)
	return ok
}
