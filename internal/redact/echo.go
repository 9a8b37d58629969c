package redact

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// minSecretBytes keeps words such as "Bearer" from being masked.
const minSecretBytes = 8

// plainHeader matches the names of headers whose values answers repeat for good reason.
var plainHeader = regexp.MustCompile(`^(Accept.*|Content-.*|.*-Version|.*-Beta|User-Agent|Origin|Referer)$`)

// Secrets holds texts that a server which echoes its request must not give away.
// Each is masked with stars of its own length, so a Content-Length stays true.
type Secrets []string

// SecretsIn lists the credentials in headers, also as URLs and PHP's JSON escape them.
func SecretsIn(header http.Header) (secrets Secrets) {
	for name, values := range header {
		if plainHeader.MatchString(name) {
			continue
		}
		for _, word := range strings.FieldsFunc(strings.Join(values, " "), func(c rune) bool { return strings.ContainsRune(" \t;,\"", c) }) {
			forms := []string{word}
			// A cookie's value can come back without its name.
			if _, value, _ := strings.Cut(word, "="); len(value) >= minSecretBytes {
				forms = append(forms, value)
			} else if len(word) < minSecretBytes {
				continue
			}
			for _, form := range forms {
				secrets = append(secrets, form, url.QueryEscape(form), strings.ReplaceAll(form, "/", `\/`))
			}
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// Text masks the secrets in a text.
func (s Secrets) Text(text string) string {
	masked := []byte(text)
	s.cover(masked, []byte(text))
	return string(masked)
}

// cover looks in the plain text, so that masking one secret hides no other from it.
func (s Secrets) cover(masked, plain []byte) {
	for _, secret := range s {
		for from := 0; ; from++ {
			at := bytes.Index(plain[from:], []byte(secret))
			if at < 0 {
				break
			}
			from += at
			for i := range len(secret) {
				masked[from+i] = Mask[0]
			}
		}
	}
}

// unfinished is the length of the longest start of a secret at a text's end.
func (s Secrets) unfinished(text []byte) (longest int) {
	for _, secret := range s {
		for length := min(len(secret)-1, len(text)); length > longest; length-- {
			if string(text[len(text)-length:]) == secret[:length] {
				longest = length
			}
		}
	}
	return longest
}

// Reader masks the secrets in a stream. It holds back only what may be the start
// of one, and drops that if the stream breaks.
func (s Secrets) Reader(source io.Reader) io.Reader {
	return &maskingReader{secrets: s, source: source}
}

type maskingReader struct {
	secrets Secrets
	source  io.Reader
	// plain and masked are the same bytes, of which the first ready may leave.
	plain, masked []byte
	ready         int
	err           error
}

func (r *maskingReader) Read(p []byte) (int, error) {
	for r.ready == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.source.Read(p)
		r.plain, r.masked = append(r.plain, p[:n]...), append(r.masked, p[:n]...)
		r.secrets.cover(r.masked, r.plain)
		if r.ready = len(r.plain); r.err != io.EOF { //nolint:errorlint // a reader's end is never wrapped
			r.ready -= r.secrets.unfinished(r.plain)
		}
	}
	if r.ready == 0 {
		return 0, r.err
	}
	n := copy(p, r.masked[:r.ready])
	r.plain, r.masked, r.ready = slices.Delete(r.plain, 0, n), slices.Delete(r.masked, 0, n), r.ready-n
	return n, nil
}
