package action

import (
	"bytes"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/reply"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
	// maxFormDepth is far beyond what any form parser takes.
	maxFormDepth = 32
)

var errBodyTooLarge = tooLarge("The body of an action may have at most %d KiB.", MaxBodyBytes>>10)

// encodeBody turns an action's body into bytes of a content type. A string is
// taken as content that the agent has encoded itself.
func encodeBody(body jsontext.Value, contentType string) ([]byte, error) {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType = strings.TrimSpace(mediaType)
	isJSON := strings.HasSuffix(mediaType, "json")
	var text string
	if body.Kind() == '"' && json.Unmarshal(body, &text) == nil {
		// Models often pass an object as a string of JSON.
		inner := jsontext.Value(text)
		switch structured := inner.IsValid() && (inner.Kind() == '{' || inner.Kind() == '['); {
		case structured && mediaType == formType:
			body = inner
		case structured || !isJSON:
			return inner, nil
		}
	}
	if mediaType != formType {
		return body, nil
	} else if body.Kind() != '{' {
		return nil, reply.Invalid("A form-encoded body must be an object, or a string that is encoded already.")
	}
	form := formEncoder{from: jsontext.NewDecoder(bytes.NewReader(body))}
	err := form.add("")
	return form.encoded, err
}

// formEncoder writes nested JSON as metadata[order]=7&items[0][price]=p, the
// form that Stripe, Rails and PHP read. Numbers keep their digits.
type formEncoder struct {
	from    *jsontext.Decoder
	encoded []byte
	// named counts the bytes of all names, since empty objects have one and write nothing.
	named int
}

func (f *formEncoder) add(name string) error {
	token, err := f.from.ReadToken()
	switch f.named += len(name); {
	case err != nil:
		return err
	case f.from.StackDepth() > maxFormDepth:
		return reply.Invalid("A form-encoded body may be nested at most %d deep.", maxFormDepth)
	case f.named > maxFormDepth*MaxBodyBytes:
		return errBodyTooLarge
	case token.Kind() == '{' || token.Kind() == '[':
		return f.addMembers(name, token.Kind() == '{')
	}
	if len(f.encoded) > 0 {
		f.encoded = append(f.encoded, '&')
	}
	f.encoded = append(append(f.encoded, name...), '=')
	if token.Kind() != 'n' {
		f.encoded = append(f.encoded, url.QueryEscape(token.String())...)
	}
	if len(f.encoded) > MaxBodyBytes {
		return errBodyTooLarge
	}
	return nil
}

func (f *formEncoder) addMembers(parent string, isObject bool) error {
	nested := f.from.StackDepth() > 1
	for index := 0; f.from.PeekKind() != '}' && f.from.PeekKind() != ']'; index++ {
		name := strconv.Itoa(index)
		if isObject {
			token, err := f.from.ReadToken()
			if err != nil {
				return err
			}
			name = url.QueryEscape(token.String())
		}
		if nested {
			name = parent + "[" + name + "]"
		}
		if err := f.add(name); err != nil {
			return err
		}
	}
	_, err := f.from.ReadToken()
	return err
}
