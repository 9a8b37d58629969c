// Package redact takes credentials out of text that will be recorded.
package redact

import (
	"maps"
	"net/http"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mask stands where a credential was.
const Mask = "***"

// minOpaqueLength is shorter than API keys and longer than words and numbers.
const minOpaqueLength = 20

var (
	secretNames = map[string]bool{"sig": true, "pass": true, "pwd": true, "code": true, "sid": true, "appid": true, "otp": true}
	// secretParts is by first letter, since every header of every request is held against it.
	secretParts = [256][]string{
		'a': {"auth"}, 'c': {"credential"}, 'j': {"jwt"}, 'k': {"key"}, 'p': {"passw", "payment"},
		's': {"secret", "signature", "session", "sign-in"}, 't': {"token"},
	}
)

// IsSecretName reports whether a header or parameter of this name is likely to
// hold a credential.
func IsSecretName(name string) bool {
	const usualBytes = 64
	folded := make([]byte, 0, usualBytes)
	for _, letter := range name {
		folded = utf8.AppendRune(folded, unicode.ToLower(letter))
	}
	for at, letter := range folded {
		for _, part := range secretParts[letter] {
			if rest := folded[at:]; startsWith(rest, part) && !startsWith(rest, "keyword") && string(rest) != "author" && string(rest) != "authors" {
				return true
			}
		}
	}
	return secretNames[string(folded)]
}

func startsWith(text []byte, start string) bool {
	return len(text) >= len(start) && string(text[:len(start)]) == start
}

// Header returns the header with the values of secret names masked. It leaves
// its argument as it is, and returns that if there is nothing to mask.
func Header(header http.Header) http.Header {
	masked, copied := header, false
	for name := range header {
		if IsSecretName(name) {
			if !copied {
				masked, copied = maps.Clone(header), true
			}
			masked[name] = []string{Mask}
		}
	}
	return masked
}

// URL masks the login, the values of secret parameters, and opaque strings
// anywhere, in a URL or a request target.
func URL(target string) string { return Text(Parameters(target)) }

// Parameters is URL for a human who must approve a request. Opaque strings stay,
// since they say which charge or account is meant.
func Parameters(target string) string {
	address, query, hasQuery := strings.Cut(target, "?")
	if address = withoutLogin(address); !hasQuery {
		return address
	}
	parameters := strings.Split(query, "&")
	for i, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		if plain, err := url.QueryUnescape(name); value != "" && (err != nil || IsSecretName(plain)) {
			parameters[i] = name + "=" + Mask
		}
	}
	return address + "?" + strings.Join(parameters, "&")
}

func withoutLogin(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		return scheme + "://" + Mask + rest[at:]
	}
	return address
}

// Text masks long strings that look random, as keys and signatures do. EVM
// addresses are public, and stay.
func Text(text string) string {
	// Dashes and underscores cut some keys into pieces that are too short to tell.
	return maskRuns(maskRuns(text, false, isMixed), true, isScrambled)
}

// maskRuns masks the long runs of letters and digits, with or without dashes
// and underscores, that are secret.
func maskRuns(text string, joined bool, isSecret func(run string) bool) string {
	var masked strings.Builder
	copied := 0
	for start := 0; start < len(text); {
		end := start
		for end < len(text) && (classOf(text[end]) != other || joined && (text[end] == '-' || text[end] == '_')) {
			end++
		}
		if run := text[start:end]; len(run) >= minOpaqueLength && (len(run) != 42 || run[:2] != "0x") && isSecret(run) {
			masked.WriteString(text[copied:start])
			masked.WriteString(Mask)
			copied = end
		}
		start = end + 1
	}
	if copied == 0 {
		return text
	}
	return masked.String() + text[copied:]
}

type class uint8

const (
	other class = 1 << iota
	digit
	lower
	upper
)

func classOf(c byte) class {
	switch {
	case c >= '0' && c <= '9':
		return digit
	case c >= 'a' && c <= 'z':
		return lower
	case c >= 'A' && c <= 'Z':
		return upper
	}
	return other
}

func isMixed(run string) bool {
	var seen class
	for _, c := range []byte(run) {
		seen |= classOf(c)
	}
	return seen&digit != 0 && seen&(lower|upper) != 0
}

// isScrambled reports whether a run changes between digits, small letters and
// capitals more often than names such as q4-2026-b2b-report do.
func isScrambled(run string) bool {
	const leastChanges, mostBytesPerChange = 6, 6
	changes := 0
	for i := 1; i < len(run); i++ {
		before, now := classOf(run[i-1]), classOf(run[i])
		if before != now && (before|now)&other == 0 && (before != upper || now != lower) {
			changes++
		}
	}
	return changes >= max(leastChanges, len(run)/mostBytesPerChange)
}

// Shorten cuts text to a most number of bytes, and marks the cut.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}
