// Package bodyscan finds payments in request bodies, whatever their content type.
//
// It looks at every JSON object, wherever it starts, and again inside every
// string and every run of base64. Its reader is lenient and makes one pass, so
// broken or endless JSON hides nothing. Judging what it finds is the caller's job.
package bodyscan

import (
	"bytes"
	"encoding/hex"
	"regexp"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// The limits of a scan.
const (
	// MaxPayments is how many payments a scan gathers before it stops.
	MaxPayments = 9
	// MaxDepth is how deep JSON may nest. Go's own decoder stops at the same depth.
	MaxDepth = 10000
	// MaxLayers is how many strings and base64 runs may lie inside one another.
	MaxLayers = 8
)

// Fault is why a body cannot be judged.
type Fault uint8

// The faults. The zero Fault is none.
const (
	Broken  Fault = iota + 1 // a payment in JSON that does not end, or is too large to hold
	Bare                     // a signed authorization with no x402 envelope
	TooDeep                  // past MaxDepth or MaxLayers
	Recoded                  // a payment in UTF-16, UTF-32 or percent-encoding
)

// Findings is what a body holds.
type Findings struct {
	// Payments is the JSON of each payment, in order.
	Payments [][]byte
	// Place is where the first payment stands, and Cut is the edit that removes it.
	Place Place
	Cut   rawjson.Edit
	Rails []string
	Fault Fault
}

// Pays reports whether the body holds an x402 payment, or may.
func (f *Findings) Pays() bool { return len(f.Payments) > 0 || f.Fault != 0 }

// Scan examines a whole body.
func Scan(body []byte) Findings {
	if isWideJSON(body) {
		return recoded(bytes.ReplaceAll(bytes.TrimLeft(body, "\xff\xfe\x00"), []byte{0}, nil))
	}
	if !mayHold(body) {
		return Findings{}
	}
	f := scanAll(body)
	if kind := rawjson.Trim(body).Kind(); f.Pays() || f.Rails != nil || kind == '{' || kind == '[' || bytes.IndexByte(body, '%') < 0 {
		return f
	}
	return recoded(decodeForm(body))
}

// decodeForm leaves a broken escape as it is, as most servers do, so that one cannot hide the others.
func decodeForm(form []byte) []byte {
	const escapeBytes = len("%00")
	plain := make([]byte, 0, len(form))
	for at := 0; at < len(form); at++ {
		c := [1]byte{form[at]}
		if c[0] == '+' {
			c[0] = ' '
		} else if c[0] == '%' && at+escapeBytes <= len(form) {
			if _, err := hex.Decode(c[:], form[at+1:at+escapeBytes]); err == nil {
				at += escapeBytes - 1
			}
		}
		plain = append(plain, c[0])
	}
	return plain
}

func scanAll(body []byte) Findings {
	s := scanner{Findings: &Findings{}, text: body, final: true}
	s.run()
	s.Cut = s.cut
	return *s.Findings
}

// recoded scans a body that had to be converted, in which a payment cannot be edited.
func recoded(text []byte) Findings {
	f := scanAll(text)
	if f.Pays() {
		return Findings{Fault: Recoded}
	}
	return f
}

// wideJSON matches the start of JSON in UTF-16 or UTF-32, which Python's decoder detects and reads.
var wideJSON = regexp.MustCompile(`^\x00{0,3}([\s\[]\x00{1,3})*\{\x00{1,3}(\s\x00{1,3})*"\x00`)

// headBytes is how much of a body decides its encoding.
const headBytes = 1024

func isWideJSON(body []byte) bool {
	head := body[:min(len(body), headBytes)]
	if bytes.IndexByte(head[:min(len(head), 4)], 0) < 0 {
		return false
	}
	for _, mark := range [...]string{"\xff\xfe", "\xfe\xff", "\x00\x00\xfe\xff"} {
		head = bytes.TrimPrefix(head, []byte(mark))
	}
	return wideJSON.Match(head)
}
