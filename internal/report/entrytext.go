package report

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// entryText is a part of an audit entry, in which members are found by searching
// for a name with its quotes and colon. That is exact, since safe4 writes no spaces
// and a quote inside a string is escaped. It finds the first of a name, at any depth.
type entryText []byte

// cut parts the text before a member. The rest is nil if there is none.
func (t entryText) cut(name string) (before, rest entryText) {
	// Quotes are too common to search for, so the search is for what follows one.
	for from := 1; from < len(t); {
		at := bytes.Index(t[from:], []byte(name[1:]))
		if at < 0 {
			break
		} else if at += from - 1; t[at] == '"' {
			return t[:at], t[at:]
		}
		from = at + len(name)
	}
	return t, nil
}

// after is the text from a member's value on, or nil.
func (t entryText) after(name string) entryText {
	if _, rest := t.cut(name); rest != nil {
		return rest[len(name):]
	}
	return nil
}

func (t entryText) number(name string) (value uint64) {
	for _, digit := range t.after(name) {
		if digit < '0' || digit > '9' {
			break
		}
		value = value*10 + uint64(digit-'0')
	}
	return value
}

// quoted is a member's string, or nil if it has none.
func (t entryText) quoted(name string) []byte {
	value, _ := t.after(name).unquote()
	return value
}

func (t entryText) text(name string) string { return string(t.quoted(name)) }

// texts is a member's list of strings.
func (t entryText) texts(name string) (values []string) {
	for rest := t.after(name); len(rest) > 0 && rest[0] != ']'; {
		var value []byte
		if value, rest = rest[1:].unquote(); value != nil {
			values = append(values, string(value))
		}
	}
	return values
}

// unquote reads the string that the text starts with. Both results are nil if there is none.
func (t entryText) unquote() (value []byte, rest entryText) {
	inside, isString := bytes.CutPrefix(t, []byte(`"`))
	if !isString {
		return nil, nil
	} else if value, rest, _ = bytes.Cut(inside, []byte(`"`)); bytes.IndexByte(value, '\\') < 0 {
		return value, rest
	}
	written, err := jsontext.NewDecoder(bytes.NewReader(t)).ReadValue()
	if err != nil {
		return nil, nil
	}
	value, _ = jsontext.AppendUnquote(nil, written)
	return value, t[len(written):]
}

func (t entryText) decode(name string, into any) error {
	return json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewReader(t.after(name))), into)
}
