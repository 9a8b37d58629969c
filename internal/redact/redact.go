// Package redact takes credentials out of text that will be recorded.
package redact

import (
	"net/url"
	"strings"
	"unicode/utf8"
)

// Mask stands where a credential was.
const Mask = "***"

// minOpaqueLength is shorter than API keys and longer than words and numbers.
const minOpaqueLength = 20

var (
	secretParts = []string{"key", "token", "secret", "passw", "auth", "credential", "signature", "session", "payment", "sign-in", "jwt"}
	secretNames = map[string]bool{"sig": true, "pass": true, "pwd": true, "code": true, "sid": true, "appid": true, "otp": true}
	// harmlessParts only look like a secret's name.
	harmlessParts = strings.NewReplacer("keyword", "", "author=", "", "authors=", "")
)

// IsSecretName reports whether a header or parameter of this name is likely to
// hold a credential.
func IsSecretName(name string) bool {
	name = strings.ToLower(name)
	if secretNames[name] {
		return true
	}
	for _, part := range secretParts {
		if strings.Contains(name, part) && strings.Contains(harmlessParts.Replace(name+"="), part) {
			return true
		}
	}
	return false
}

// URL masks the values of secret parameters, and opaque strings anywhere, in a
// URL or a request target that has no user information.
func URL(target string) string {
	address, query, hasQuery := strings.Cut(target, "?")
	if !hasQuery {
		return Text(address)
	}
	parameters := strings.Split(query, "&")
	for i, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		if plain, err := url.QueryUnescape(name); value != "" && (err != nil || IsSecretName(plain)) {
			parameters[i] = name + "=" + Mask
		}
	}
	return Text(address + "?" + strings.Join(parameters, "&"))
}

// Text masks long runs of mixed letters and digits, as keys and signatures
// are. EVM addresses are public, and stay.
func Text(text string) string {
	var masked strings.Builder
	copied := 0
	for start := 0; start < len(text); {
		end, letters, digits := start, false, false
		for ; end < len(text); end++ {
			if c := text[end]; c >= '0' && c <= '9' {
				digits = true
			} else if c|0x20 >= 'a' && c|0x20 <= 'z' {
				letters = true
			} else {
				break
			}
		}
		run := text[start:end]
		if len(run) >= minOpaqueLength && letters && digits && (len(run) != 42 || run[:2] != "0x") {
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
