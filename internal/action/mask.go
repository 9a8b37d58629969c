package action

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/store"
)

// maskBody applies a mask of package redact to a body as its agent wrote it.
func (s *Spec) maskBody(mask func(body string) string) {
	var encoded string
	if s.Body.Kind() == '"' && json.Unmarshal(s.Body, &encoded) == nil {
		s.Body, _ = jsontext.AppendQuote(nil, mask(encoded)) // it came from a JSON string
	} else if s.Body != nil {
		s.Body = jsontext.Value(mask(string(s.Body)))
	}
}

// maskCredentials leaves what the action's own agent is shown.
func (s *Spec) maskCredentials() {
	s.maskBody(redact.Credentials)
	if address, query, found := strings.Cut(s.URL, "?"); found {
		s.URL = address + "?" + redact.Credentials(query)
	}
}

// maskPayment masks the places besides the headers where a signed payment may be.
func (s *Spec) maskPayment() {
	if address, _, found := strings.Cut(s.URL, "?"); found {
		s.URL = address + "?" + redact.Mask
	}
	if s.Body != nil {
		s.Body = jsontext.Value(`"` + redact.Mask + `"`)
	}
}

// spent returns the request as it is kept once it will never be sent again. It
// returns nil if that is the request as it stands.
func (s *stored) spent() store.Raw {
	spec, err := s.spec()
	if err != nil {
		return nil
	}
	if spec.maskCredentials(); s.Paid {
		spec.maskPayment()
	}
	for name := range spec.Headers {
		spec.Headers[name] = ""
	}
	encoded, err := json.Marshal(&spec, json.Deterministic(true))
	if err != nil || string(encoded) == string(s.request) {
		return nil
	}
	return encoded
}
