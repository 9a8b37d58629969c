package caddymodule

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/reply"
)

func init() { caddy.RegisterModule(new(Firewall)) }

// Firewall checks the payments that the reverse proxies after it would send.
// It names the agent here, and does its work in their transports, where the
// request is as the seller will get it.
type Firewall struct {
	handler

	// Agent is the agent that every request comes from. Default: the one whose
	// token is in the Safe4-Token header.
	Agent string `json:"agent,omitempty"`
	// Seller is the host that policy knows the seller by. Default: the reverse
	// proxy's one static upstream.
	Seller string `json:"seller,omitempty"`
}

// CaddyModule implements caddy.Module.
func (*Firewall) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.safe4_firewall", New: func() caddy.Module { return new(Firewall) }}
}

func (f *Firewall) wire(app *App, site *site, at *place) (err error) {
	f.app = app
	if f.Agent != "" && app.policy.Agents[f.Agent] == nil {
		return fmt.Errorf("safe4_firewall names the agent %q, and the safe4 block has: %s", f.Agent, strings.Join(slices.Sorted(maps.Keys(app.policy.Agents)), ", "))
	}
	if f.Seller != "" {
		if f.Seller, err = parseSeller(f.Seller); err != nil {
			return err
		}
	}
	if site.startsWith(at) {
		site.front.hidesCredentials = true
	}
	// Every proxy of the server gets the transport, so none that a request falls
	// through to is unwatched.
	for _, other := range site.places {
		if reverse, ok := other.handler.(*reverseproxy.Handler); ok {
			watch(reverse)
		}
	}
	proxies := site.proxiesAfter(at)
	if len(proxies) == 0 {
		return errors.New("safe4_firewall needs a reverse_proxy after it, which leads to the seller")
	}
	for _, reverse := range proxies {
		transport, ok := reverse.Transport.(*sellerTransport)
		if !ok {
			return errors.New("safe4_firewall needs the reverse_proxy after it to use the http transport")
		} else if transport.upstream == "" && f.Seller == "" {
			return errors.New("the reverse_proxy after safe4_firewall has no single static upstream, so name the seller: safe4_firewall { seller HOST }")
		}
		transport.tune()
	}
	return nil
}

func parseSeller(text string) (string, error) {
	host, err := netguard.ParsePattern(text)
	if err == nil && strings.HasPrefix(host, "*") {
		err = fmt.Errorf("seller %s must be one host, with no *", text)
	}
	return host, err
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (f *Firewall) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if !f.app.await(w) {
		return nil
	}
	agent := f.app.policy.Agents[f.Agent]
	if token := hiddenHeaders(r).Get(proxy.TokenHeader); token != "" {
		// Even where the agent is fixed, a token may bring one of its tasks.
		agent = f.app.firewall.Authenticate(config.HashToken(token))
	}
	if agent == nil || f.Agent != "" && agent.Name != f.Agent {
		reply.Fail(w, reply.Errorf(http.StatusUnauthorized, "UNAUTHORIZED", "Send an agent's token in the Safe4-Token header. `safe4 env AGENT` prints it."))
		return nil
	}
	restoreCredentials(r)
	through := &passage{firewall: f, route: proxy.Route{Agent: agent, Door: firewallDoor}, sent: r}
	caddyhttp.SetVar(r.Context(), passageVar, through)
	err := next.ServeHTTP(asAnswered{&caddyhttp.ResponseWriterWrapper{ResponseWriter: w}}, r)
	if err == nil { // otherwise a handle_errors route may still send the body
		through.route.Done()
	}
	return err
}

// asAnswered takes back the Via value that the reverse proxy adds to an answer,
// and keeps Go from guessing a Content-Type that the seller did not give.
type asAnswered struct {
	*caddyhttp.ResponseWriterWrapper
}

func (w asAnswered) WriteHeader(status int) {
	header := w.Header()
	if _, given := header["Content-Type"]; !given && status >= http.StatusOK {
		header["Content-Type"] = nil
	}
	if via := header["Via"]; len(via) > 0 && strings.HasSuffix(via[0], " Caddy") {
		header["Via"] = via[1:]
	}
	w.ResponseWriterWrapper.WriteHeader(status)
}

var (
	_ caddy.Provisioner           = (*Firewall)(nil)
	_ caddyhttp.MiddlewareHandler = (*Firewall)(nil)
	_ door                        = (*Firewall)(nil)
)
