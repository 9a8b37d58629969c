package redact

import (
	"bytes"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// credentialEndings is far narrower than IsSecretName. A human approves a body by
// reading it, and must see its payment_intent, its token and its code.
var credentialEndings = strings.Fields(`password passwd passphrase secret mnemonic seedphrase authorization cvc cvv
	apikey accesskey secretkey privatekey apitoken accesstoken authtoken bearertoken refreshtoken sessiontoken`)

func namesCredential(name string) bool {
	letters := strings.Map(func(c rune) rune {
		if c < 'a' || c > 'z' {
			return -1
		}
		return c
	}, strings.ToLower(name))
	return slices.ContainsFunc(credentialEndings, func(ending string) bool { return strings.HasSuffix(letters, ending) })
}

// Credentials masks the strings of JSON, or the values of a form, whose names say
// that they are credentials. All else stays byte for byte. It takes no content
// type, since a server may read a body as another type than the one it is sent as.
func Credentials(body string) string {
	return maskValues(body, func(text string) string { return text })
}

// Body is Credentials that also masks the opaque strings in the rest.
func Body(body string) string { return maskValues(body, Text) }

func maskValues(body string, others func(string) string) string {
	if !isJSON(body) {
		return others(maskForm(body))
	}
	return maskJSON(body, func(name, value string) string {
		if value == "" || !namesCredential(name) {
			return others(value)
		}
		// Read as a form, the string could hold other fields.
		if at := strings.IndexAny(value, "&;"); at >= 0 && strings.Contains(value[at:], "=") {
			return Mask + others(value[at:])
		}
		return Mask
	})
}

// maskForm ends a value wherever some server might, so that a mask hides no other field.
func maskForm(form string) string {
	var masked strings.Builder
	for form != "" {
		end := strings.IndexAny(form, "&;,\"'<>{} \t\r\n")
		if end < 0 {
			end = len(form)
		}
		field := form[:end]
		if name, value, _ := strings.Cut(field, "="); value != "" {
			if plain, _ := url.QueryUnescape(name); namesCredential(plain) {
				field = name + "=" + Mask
			}
		}
		next := min(end+1, len(form))
		masked.WriteString(field + form[end:next])
		form = form[next:]
	}
	return masked.String()
}

// lenientDecoder takes what most servers do.
func lenientDecoder(text string) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBufferString(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// isJSON also holds for JSON Lines.
func isJSON(text string) bool {
	for values := lenientDecoder(text); ; {
		if _, err := values.ReadValue(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// maskJSON takes text of which isJSON holds.
func maskJSON(text string, mask func(name, value string) string) string {
	var masked []byte
	tokens, copied, name := lenientDecoder(text), 0, ""
	for {
		if tokens.PeekKind() != '"' {
			if _, err := tokens.ReadToken(); err != nil {
				return string(append(masked, text[copied:]...))
			}
			name = ""
			continue
		}
		quoted, _ := tokens.ReadValue()
		plain, _ := jsontext.AppendUnquote(nil, quoted)
		if within, count := tokens.StackIndex(tokens.StackDepth()); within == '{' && count%2 == 1 {
			name = string(plain)
		} else if value := mask(name, string(plain)); value != string(plain) {
			end := int(tokens.InputOffset())
			masked, _ = jsontext.AppendQuote(append(masked, text[copied:end-len(quoted)]...), value)
			copied = end
		}
	}
}
