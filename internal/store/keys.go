package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"time"
)

// NewID makes a name that cannot be guessed, and that sorts by time.
func NewID(prefix string, now time.Time) string {
	return fmt.Sprintf("%s_%013x%s", prefix, now.UnixMicro(), strings.ToLower(rand.Text()[:13]))
}

// HashedKey gives a short key to text of any length, which may come in parts.
func HashedKey(prefix string, parts ...string) string {
	const usualBytes, keptBytes = 512, 18
	text := make([]byte, 0, usualBytes)
	for _, part := range parts {
		text = append(text, part...)
	}
	sum := sha256.Sum256(text)
	return string(base64.RawURLEncoding.AppendEncode(append(text[:0], prefix...), sum[:keptBytes]))
}
