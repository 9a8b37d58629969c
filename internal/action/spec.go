package action

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/reply"
)

// The limits of one action.
const (
	MaxBodyBytes   = 256 << 10
	MaxURLBytes    = 8 << 10
	MaxHeaders     = 64
	MaxHeaderBytes = 32 << 10
	MaxDedupeBytes = 255
	DefaultRetries = 3
	MaxRetries     = 100
)

// Methods lists the methods that an action may have. The first is the default.
var Methods = []string{http.MethodPost, http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete}

// refusedHeaders would make the request another than the one that is judged and shown.
var refusedHeaders = []string{
	"Host", "Connection", "Upgrade", "Transfer-Encoding", "Trailer", "Te", "Content-Encoding", "Proxy-Authorization",
	"X-Http-Method-Override", "X-Http-Method", "X-Method-Override",
}

// Spec is the arguments of send_action.
type Spec struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitempty"`
	Body    jsontext.Value    `json:"body,omitzero"`
	Headers map[string]string `json:"headers,omitempty"`
	Approve bool              `json:"approve,omitzero"`
	Dedupe  string            `json:"dedupe,omitempty"`
	// Retries is the number of attempts in all.
	Retries  *int   `json:"retries,omitzero"`
	Sync     bool   `json:"sync,omitzero"`
	Callback string `json:"callback,omitempty"`
}

func tooLarge(format string, args ...any) error {
	return reply.Errorf(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", format, args...)
}

// normal checks what the agent wrote, and fills in the defaults.
func (s Spec) normal() (_ Spec, err error) {
	s.Method = cmp.Or(strings.ToUpper(strings.TrimSpace(s.Method)), Methods[0])
	s.URL, s.Callback, s.Retries = strings.TrimSpace(s.URL), strings.TrimSpace(s.Callback), cmp.Or(s.Retries, new(DefaultRetries))
	if s.Body = s.Body.Clone(); len(s.Body) == 0 || s.Body.Kind() == 'n' {
		s.Body = nil
	} else if err := s.Body.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return s, reply.Invalid("body is not valid JSON: %v", err)
	}
	if s.Method == http.MethodGet && string(s.Body) == "{}" {
		s.Body = nil // models fill in every argument
	}
	switch {
	case s.Sync && s.Approve:
		return s, reply.Errorf(http.StatusBadRequest, "invalid_sync", "sync waits for the end, and approve waits for a human: use one of the two.")
	case !slices.Contains(Methods, s.Method):
		return s, reply.Invalid("method must be one of %s.", strings.Join(Methods, ", "))
	case *s.Retries < 1 || *s.Retries > MaxRetries:
		return s, reply.Invalid("retries is the number of attempts in all, from 1 to %d.", MaxRetries)
	case len(s.Dedupe) > MaxDedupeBytes:
		return s, reply.Invalid("dedupe has %d bytes, and the limit is %d.", len(s.Dedupe), MaxDedupeBytes)
	case len(s.Body) > MaxBodyBytes:
		return s, errBodyTooLarge
	case s.Body != nil && s.Method == http.MethodGet:
		return s, reply.Invalid("A GET has no body: put the parameters in the url.")
	}
	s.Headers, err = normalHeaders(s.Headers)
	return s, err
}

func normalHeaders(written map[string]string) (map[string]string, error) {
	if len(written) > MaxHeaders {
		return nil, reply.Invalid("There are %d headers, and the limit is %d.", len(written), MaxHeaders)
	}
	headers, size := make(map[string]string, len(written)), 0
	for name, value := range written {
		name, value = http.CanonicalHeaderKey(name), strings.TrimSpace(value)
		_, twice := headers[name]
		switch size += len(name) + len(value); {
		case size > MaxHeaderBytes:
			return nil, reply.Invalid("The headers may have at most %d KiB in all.", MaxHeaderBytes>>10)
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, reply.Invalid("The header %.40q has a name or a value that HTTP does not allow.", name)
		case twice:
			return nil, reply.Invalid("The header %.40s is given twice.", name)
		case slices.Contains(refusedHeaders, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))):
			return nil, reply.Invalid("An action cannot set the header %s.", name)
		}
		headers[name] = value
	}
	return headers, nil
}

// parseTarget returns a URL whose host is the normalised host:port that is
// dialled, and the Host header that goes with it.
func parseTarget(argument, text string) (target *url.URL, hostHeader string, err error) {
	if len(text) > MaxURLBytes {
		return nil, "", reply.Invalid("%s has %d bytes, and the limit is %d.", argument, len(text), MaxURLBytes)
	}
	// The parser's error would quote the URL, credentials and all.
	if target, err = url.Parse(text); err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, "", reply.Invalid("%s must be a whole URL, such as https://api.example.com/v1/refunds.", argument)
	} else if target.User != nil {
		return nil, "", reply.Invalid("%s has a user name in it: put credentials in an Authorization header.", argument)
	} else if target.Host, err = netguard.Authority(target.Host, target.Scheme); err != nil {
		return nil, "", reply.Invalid("%s: %v.", argument, err)
	}
	target.RawQuery, target.Fragment, target.RawFragment = strings.ReplaceAll(target.RawQuery, " ", "%20"), "", ""
	return target, strings.TrimSuffix(target.Host, ":"+netguard.DefaultPort(target.Scheme)), nil
}

// request is a checked Spec as it goes on the wire.
type request struct {
	method, hostHeader string
	url                *url.URL
	header             http.Header
	body               []byte
}

func (s *Spec) request() (r request, err error) {
	r = request{method: s.Method, header: http.Header{}}
	if r.url, r.hostHeader, err = parseTarget("url", s.URL); err != nil {
		return r, err
	}
	for name, value := range s.Headers {
		r.header[name] = []string{value}
	}
	// The answer is kept as text, and the body's length is safe4's to count.
	delete(r.header, "Accept-Encoding")
	delete(r.header, "Content-Length")
	if s.Body == nil {
		return r, nil
	}
	r.header.Set("Content-Type", cmp.Or(r.header.Get("Content-Type"), jsonType))
	r.body, err = encodeBody(s.Body, r.header.Get("Content-Type"))
	return r, err
}
