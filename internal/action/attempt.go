package action

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/redact"
)

// The headers that safe4 adds to each attempt.
const (
	KeyHeader       = "Idempotency-Key"
	IDHeader        = "X-SafeFetch-Action-Id"
	AttemptHeader   = "X-SafeFetch-Attempt"
	SignatureHeader = "X-SafeFetch-Signature"
)

const (
	door      = "action"
	userAgent = "safe4"
)

func route(agent *config.Principal, of kind, r *request) *proxy.Route {
	return &proxy.Route{Agent: agent, Door: door, Scheme: r.url.Scheme, Host: r.url.Host, NoCredentials: of == kindCallback}
}

// access applies the operator's service rules to a request.
func (q *Queue) access(agent *config.Principal, of kind, r *request) config.Access {
	out := &http.Request{Method: r.method, URL: r.url, Header: r.header, PostForm: proxy.OverridesIn(r.method, r.header, r.body)}
	return proxy.Access(q.firewall.Policy, route(agent, of, r), out)
}

// attempt sends a claimed job's request once.
func (q *Queue) attempt(c *claim) *result {
	began := time.Now()
	// A worker that wakes after its lease must not send: another may have.
	ctx, cancel := context.WithTimeout(q.dispatcher.aborting, min(q.settings.Timeout, time.Until(c.expires)))
	defer cancel()
	var r *result
	if c.Kind == kindNotice {
		r = q.sendNotice(ctx, c)
	} else {
		r = q.sendForAgent(ctx, c)
	}
	r.tookMS, r.cutOff = new(time.Since(began).Milliseconds()), q.dispatcher.aborting.Err() != nil && r.status == 0
	if c.Kind == kindAction && r.failure == nil {
		r.spent = c.source.spent()
	}
	return r
}

func (q *Queue) sendForAgent(ctx context.Context, c *claim) *result {
	build := c.source.outgoing
	if c.Kind == kindCallback {
		build = c.source.callback
	}
	r, err := build()
	if err != nil {
		return &result{final: true, failure: &Failure{Source: FromFirewall, Message: err.Error()}}
	}
	access := q.access(c.agent, c.Kind, &r)
	if access.NeedsApproval && !c.OperatorApproved {
		return &result{final: true, failure: refused(decision.Refuse(decision.ApprovalRequired,
			"The operator's rules have changed, and now need a human to approve this request. A retry asks one."))}
	}
	secrets := append(secretsIn(r.header), redact.SecretsIn(access.Header)...)
	q.stamp(&r, c)
	wire := &wire{transport: q.settings.Transport}
	way := route(c.agent, c.Kind, &r)
	way.Transport, way.Approved = wire, c.OperatorApproved
	response, err := q.inspector.RoundTrip(way, r.http(ctx))
	return wire.read(response, err, secrets)
}

// stamp adds safe4's headers, which the agent cannot forge.
func (q *Queue) stamp(r *request, c *claim) {
	r.header.Set(KeyHeader, cmp.Or(r.header.Get(KeyHeader), c.Key))
	r.header.Set("User-Agent", cmp.Or(r.header.Get("User-Agent"), userAgent))
	for name := range r.header {
		if strings.HasPrefix(strings.ToLower(strings.ReplaceAll(name, "_", "-")), "x-safefetch-") {
			delete(r.header, name)
		}
	}
	r.header.Set(IDHeader, cmp.Or(c.CallbackOf, c.ID))
	r.header.Set(AttemptHeader, strconv.Itoa(c.Attempts))
	if secret := q.settings.SigningSecret; secret != "" {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(r.body)
		r.header.Set(SignatureHeader, "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
}

func (r *request) http(ctx context.Context) *http.Request {
	out := &http.Request{Method: r.method, URL: r.url, Host: r.hostHeader, Header: r.header, ContentLength: int64(len(r.body))}
	if len(r.body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(r.body))
	}
	return out.WithContext(ctx)
}
