// Package rawjson walks valid JSON in place. It shows what decoders hide:
// repeated keys, keys in another case, and where each value lies in the text.
package rawjson

import (
	"bytes"
	"iter"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is one JSON value inside a document. The zero Value is an absent one.
type Value struct {
	Raw   []byte
	Start int // offset of Raw in the document
}

// Member is one key of an object, with its value.
type Member struct {
	Name    []byte // with escapes resolved
	Initial rune   // of Name
	Value   Value
}

var (
	byteOrderMark = []byte("\xef\xbb\xbf")
	// JavaScript writes half a surrogate pair when it cuts a string short.
	uniqueKeys = jsontext.AllowInvalidUTF8(true)
	anyKeys    = jsontext.AllowDuplicateNames(true)
)

// Parse returns the one value in text, past any byte-order mark. Keys may repeat.
func Parse(text []byte) (Value, bool) {
	v := Trim(text)
	if !jsontext.Value(v.Raw).IsValid(uniqueKeys, anyKeys) {
		return Value{}, false
	}
	return v, true
}

// ParseUnique is Parse for text in which no object may repeat a key.
func ParseUnique(text []byte) (Value, bool) {
	v := Trim(text)
	if !jsontext.Value(v.Raw).IsValid(uniqueKeys) {
		return Value{}, false
	}
	return v, true
}

// Trim drops a byte-order mark and surrounding space. It checks nothing, so only Kind is safe on the result.
func Trim(text []byte) Value {
	start := skipSpace(text, len(text)-len(bytes.TrimPrefix(text, byteOrderMark)))
	return Value{Raw: bytes.TrimRight(text[start:], " \t\r\n"), Start: start}
}

// End is the offset just past v in the document.
func (v Value) End() int { return v.Start + len(v.Raw) }

// Kind is the first byte of v, such as '{', '[' or '"'. It is 0 for null or an absent value.
func (v Value) Kind() byte {
	if len(v.Raw) == 0 || v.Raw[0] == 'n' {
		return 0
	}
	return v.Raw[0]
}

// Bytes is the content of a string, nothing for null, and the JSON text of anything else.
func (v Value) Bytes() []byte {
	switch v.Kind() {
	case 0:
		return nil
	case '"':
		return unquote(v.Raw)
	default:
		return v.Raw
	}
}

// Members yields the members of an object in order, and nothing for another kind.
func (v Value) Members() iter.Seq[Member] {
	return func(yield func(Member) bool) {
		if v.Kind() != '{' {
			return
		}
		for at := skipSpace(v.Raw, 1); v.Raw[at] == '"'; {
			nameEnd := skipString(v.Raw, at)
			value, next := v.child(skipSpace(v.Raw, skipSpace(v.Raw, nameEnd)+1))
			name := unquote(v.Raw[at:nameEnd])
			if !yield(Member{Name: name, Initial: Initial(name), Value: value}) {
				return
			}
			at = next
		}
	}
}

// Elements yields the elements of an array in order, and nothing for another kind.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != '[' {
			return
		}
		for at := skipSpace(v.Raw, 1); v.Raw[at] != ']'; {
			element, next := v.child(at)
			if !yield(element) {
				return
			}
			at = next
		}
	}
}

// Find follows keys through nested objects as a lenient decoder would: in any spelling, the last one winning.
func (v Value) Find(keys ...string) Value {
	for _, key := range keys {
		found, initial := Value{}, Initial(key)
		for m := range v.Members() {
			if m.Initial == initial && Resembles(m.Name, key) {
				found = m.Value
			}
		}
		v = found
	}
	return v
}

// child returns the value that starts at an index of v.Raw, and the index of what follows it and its comma.
func (v Value) child(at int) (Value, int) {
	end := skipValue(v.Raw, at)
	next := skipSpace(v.Raw, end)
	if v.Raw[next] == ',' {
		next = skipSpace(v.Raw, next+1)
	}
	return Value{Raw: v.Raw[at:end:end], Start: v.Start + at}, next
}

// Resembles reports whether some decoder would take name for the ASCII key:
// Go ignores case, by Unicode's rules, and Python also reads snake_case.
func Resembles(name []byte, key string) bool {
	if string(name) == key {
		return true
	}
	for _, want := range []byte(key) {
		if isSeparator(want) {
			continue
		}
		for len(name) > 0 && isSeparator(name[0]) {
			name = name[1:]
		}
		got, size := utf8.DecodeRune(name)
		if Fold(got) != Fold(rune(want)) {
			return false
		}
		name = name[size:]
	}
	return len(bytes.TrimLeft(name, "_-")) == 0
}

// Initial is the first letter of a name, folded. Names that resemble each other have the same.
func Initial[Text string | []byte](name Text) rune {
	for i := range len(name) {
		if c := name[i]; c >= utf8.RuneSelf {
			first, _ := utf8.DecodeRuneInString(string(name[i:min(i+utf8.UTFMax, len(name))]))
			return Fold(first)
		} else if !isSeparator(c) {
			return Fold(rune(c))
		}
	}
	return 0
}

// Fold maps every character that some decoder takes for an ASCII letter to that letter in lower case.
func Fold(r rune) rune {
	switch {
	case 'A' <= r && r <= 'Z':
		return r + 'a' - 'A'
	case r < utf8.RuneSelf:
		return r
	default:
		return unicode.ToLower(unicode.ToUpper(r))
	}
}

func isSeparator(c byte) bool { return c == '_' || c == '-' }

// IsSpace reports whether c is white space to JSON.
func IsSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // the syntax is valid, and bad UTF-8 becomes U+FFFD
	return text
}

func skipSpace(text []byte, at int) int {
	for at < len(text) && IsSpace(text[at]) {
		at++
	}
	return at
}

func skipString(text []byte, at int) int {
	for {
		at += 1 + bytes.IndexByte(text[at+1:], '"')
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}

func skipValue(text []byte, at int) int {
	if first := text[at]; first != '"' && first != '{' && first != '[' {
		for c := first; c != ',' && c != ']' && c != '}' && !IsSpace(c); c = text[at] {
			at++
		}
		return at
	}
	for depth := 0; ; {
		switch text[at] {
		case '"':
			at = skipString(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if at++; depth == 0 {
			return at
		}
	}
}
