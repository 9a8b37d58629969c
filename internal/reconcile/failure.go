package reconcile

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/ethereum/go-ethereum/rpc"

	"github.com/safe4-proxy/safe4/internal/redact"
)

const maxErrorBytes = 200

// refusal means that the node is there, and may do better with a smaller question.
type refusal string

func (r refusal) Error() string { return string(r) }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

var (
	errThrottled = errors.New("the node is rate-limiting safe4")
	throttled    = regexp.MustCompile(`(?i)rate.?limit|request rate|too many requests|quota`)
)

// describe words an error afresh, because Go's own name the URL or its host.
func (r *RPC) describe(err error) error {
	if err == nil {
		return nil
	}
	if answer, ok := errors.AsType[rpc.Error](err); ok {
		if answer.ErrorCode() == http.StatusTooManyRequests || throttled.MatchString(answer.Error()) {
			return errThrottled
		}
		return refusal(fmt.Sprintf("the node answered with error %d, %q", answer.ErrorCode(), r.mask(answer.Error())))
	}
	if answer, ok := errors.AsType[rpc.HTTPError](err); ok {
		text := fmt.Sprintf("the node answered with HTTP status %d", answer.StatusCode)
		switch answer.StatusCode {
		case http.StatusTooManyRequests:
			return errThrottled
		case http.StatusUnauthorized, http.StatusNotFound, http.StatusBadGateway, http.StatusServiceUnavailable:
			return errors.New(text)
		}
		return refusal(text)
	}
	return describeTransport(err)
}

func describeTransport(err error) error {
	_, unsent := errors.AsType[*url.Error](err)
	_, unnamed := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case unnamed:
		return errors.New("the node's host name does not resolve")
	case untrusted:
		return errors.New("the node's TLS certificate is not trusted")
	case errors.Is(err, context.DeadlineExceeded):
		return refusal("the node did not answer in time")
	case unsent:
		return errors.New("the node cannot be reached")
	}
	return refusal("the node's answer is too large, or is not the JSON-RPC that was asked for")
}

// mask cleans a node's own words, which may repeat the key in its URL.
func (r *RPC) mask(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, redact.Mask)
	}
	return redact.Shorten(redact.Text(text), maxErrorBytes)
}
