package rawjson

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Edit replaces the bytes of a document from Start up to End.
type Edit struct {
	Start, End int
	Text       []byte
}

// Replace is the edit that puts text in the place of v.
func (v Value) Replace(text []byte) Edit { return Edit{Start: v.Start, End: v.End(), Text: text} }

// Apply returns a copy of document with the edits made. They must not overlap.
func Apply(document []byte, edits ...Edit) []byte {
	slices.SortFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Start, b.Start) })
	edited, at := make([]byte, 0, len(document)), 0
	for _, edit := range edits {
		edited = append(append(edited, document[at:edit.Start]...), edit.Text...)
		at = edit.End
	}
	return append(edited, document[at:]...)
}

// Array joins JSON values into an array.
func Array(elements [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

// Quote writes text as a JSON string.
func Quote(text []byte) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // bad UTF-8 becomes U+FFFD
	return quoted
}
