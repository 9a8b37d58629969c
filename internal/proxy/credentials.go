package proxy

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/safe4-proxy/safe4/internal/redact"
)

// credentialed adds an operator's credentials to each request, and keeps them out
// of each answer. It lies under the inspector, so nothing that records sees them.
type credentialed struct {
	next   http.RoundTripper
	header http.Header
}

func (c credentialed) RoundTrip(out *http.Request) (*http.Response, error) {
	withSecrets, secrets := *out, redact.SecretsIn(c.header)
	withSecrets.Header = out.Header.Clone()
	if out.Header["Accept-Encoding"] != nil {
		withSecrets.Header.Set("Accept-Encoding", "identity")
	}
	maps.Copy(withSecrets.Header, c.header)
	response, err := c.next.RoundTrip(&withSecrets)
	if err != nil {
		// Go quotes an answer that it cannot parse.
		if masked := secrets.Text(err.Error()); masked != err.Error() {
			err = errors.New(masked)
		}
		return nil, err
	}
	response.Request = out
	maskHeader(response.Header, secrets)
	if response.Body != http.NoBody && response.StatusCode != http.StatusSwitchingProtocols {
		maskBody(response, secrets)
	}
	return response, nil
}

func maskHeader(header http.Header, secrets redact.Secrets) {
	for _, values := range header {
		for i, value := range values {
			values[i] = secrets.Text(value)
		}
	}
}

// maskBody decodes a body that is compressed all the same. One that cannot be decoded breaks off.
func maskBody(response *http.Response, secrets redact.Secrets) {
	source, codings := response.Body, codingsOf(response.Header)
	if codings != nil {
		forgetBody(response.Header)
		response.ContentLength = -1
	}
	decoded := sync.OnceValues(func() (io.Reader, error) { return decoder(codings, source) })
	response.Body = readCloser{secrets.Reader(readerFunc(func(p []byte) (int, error) {
		plain, err := decoded()
		if err != nil {
			return 0, err
		}
		n, err := plain.Read(p)
		if err != nil {
			maskHeader(response.Trailer, secrets)
		}
		return n, err
	})), source}
}
