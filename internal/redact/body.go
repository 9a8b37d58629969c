package redact

import (
	"bytes"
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

// Credentials masks the values of a form, or the strings of JSON, whose names say
// that they are credentials. All else stays byte for byte, as does any other body.
func Credentials(body, contentType string) string {
	return maskValues(body, contentType, func(value string) string { return value })
}

// Body is Credentials that also masks the opaque strings in the other values.
func Body(body, contentType string) string { return maskValues(body, contentType, Text) }

func maskValues(body, contentType string, others func(string) string) string {
	mask := func(name, value string) string {
		if value != "" && namesCredential(name) {
			return Mask
		}
		return others(value)
	}
	if strings.HasPrefix(strings.ToLower(contentType), "application/x-www-form-urlencoded") {
		return maskForm(body, mask)
	} else if jsontext.Value(body).IsValid() {
		return maskJSON(body, mask)
	}
	return others(body)
}

// maskForm ends a value wherever some server might, so that a mask hides no other field.
func maskForm(form string, mask func(name, value string) string) string {
	var masked strings.Builder
	for form != "" {
		end := strings.IndexAny(form, "&;\"'<>{} \t\r\n")
		if end < 0 {
			end = len(form)
		}
		field := form[:end]
		if name, value, named := strings.Cut(field, "="); named {
			plain, _ := url.QueryUnescape(name)
			field = name + "=" + mask(plain, value)
		}
		next := min(end+1, len(form))
		masked.WriteString(field + form[end:next])
		form = form[next:]
	}
	return masked.String()
}

// maskJSON takes valid JSON.
func maskJSON(text string, mask func(name, value string) string) string {
	var masked []byte
	tokens, copied, name := jsontext.NewDecoder(bytes.NewBufferString(text)), 0, ""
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
