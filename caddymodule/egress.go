package caddymodule

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/proxy"
)

func init() { caddy.RegisterModule(new(Egress)) }

// Egress is a forward proxy that checks the payments passing through it. It
// reads HTTPS with certificates from safe4's own CA.
type Egress struct {
	handler

	// Tunnel lists hosts to pass without inspection. No payment to them is seen.
	Tunnel []string `json:"tunnel,omitempty"`
	// AllowHosts, if given, refuses every host that is on neither list.
	AllowHosts []string `json:"allow_hosts,omitzero"`
	// UpstreamProxy is the URL of a proxy that all traffic goes on through.
	UpstreamProxy string `json:"upstream_proxy,omitempty"`

	site  *site
	proxy proxy.Egress
}

// CaddyModule implements caddy.Module.
func (*Egress) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.safe4_egress", New: func() caddy.Module { return new(Egress) }}
}

func (e *Egress) wire(app *App, site *site, at *place) (err error) {
	e.app, e.site, e.proxy.Entry = app, site, site.front
	switch {
	case at.hostMatched:
		return errors.New("safe4_egress is in a site with a host name, so Caddy would answer for other hosts with an empty 200: " +
			"write the site's address as :PORT, with `bind 127.0.0.1` inside")
	case site.front.forwardProxy:
		return errors.New("one port can have only one safe4_egress: give this one its own")
	case e.AllowHosts != nil && len(e.AllowHosts) == 0:
		return errors.New("allow_hosts is empty: list some, or leave it out to allow all")
	}
	site.front.forwardProxy, site.front.hidesCredentials = true, true
	site.dropProtocol("h2") // a CONNECT must be able to take over its connection
	for _, address := range site.addresses() {
		app.closeToAgents(address)
	}
	if e.proxy.AllowHosts, err = parseHosts(e.AllowHosts); err != nil {
		return fmt.Errorf("allow_hosts: %w", err)
	}
	if e.proxy.TunnelHosts, err = parseHosts(e.Tunnel); err != nil {
		return fmt.Errorf("tunnel: %w", err)
	}
	for _, host := range e.Tunnel {
		if service, found := app.policy.Services.Overlap(host); found {
			return fmt.Errorf("tunnel %s would hide the payments to service %s: remove one of the two", host, service)
		}
	}
	via, err := e.parseUpstreamProxy()
	e.proxy.Upstream = proxy.NewUpstream(&app.guard, via)
	return err
}

// parseHosts normalises patterns in their place, and makes a set of them.
func parseHosts(patterns []string) (hosts netguard.Hosts, err error) {
	hosts = netguard.Hosts{}
	for i := range patterns {
		if patterns[i], err = netguard.ParsePattern(patterns[i]); err != nil {
			return nil, err
		}
		hosts.Add(patterns[i])
	}
	return hosts, nil
}

func (e *Egress) parseUpstreamProxy() (*url.URL, error) {
	if e.UpstreamProxy == "" {
		return nil, nil
	}
	text, err := e.app.expandSecret(e.UpstreamProxy)
	if err != nil {
		return nil, fmt.Errorf("upstream_proxy: %w", err)
	}
	// The parser's error would quote the URL, password and all.
	via, err := url.Parse(text)
	if err != nil || via.Host == "" || via.Scheme != "http" && via.Scheme != "https" {
		return nil, errors.New("upstream_proxy must be a URL such as http://user:password@proxy.example.com:3128")
	}
	return via, nil
}

type tunnelsKey string

func (e *Egress) start(inspector *proxy.Inspector, settings *datadir.Settings) (err error) {
	e.proxy.Inspector = inspector
	if e.proxy.Certificates, err = e.app.startAuthority(); err != nil {
		return fmt.Errorf("the certificate authority: %w", err)
	}
	key := tunnelsKey(strings.Join(e.site.server.Listen, " "))
	if e.proxy.Tunnels, err = share(e.app, key, func() (*proxy.Tunnels, error) { return proxy.NewTunnels(e.app.log), nil }); err != nil {
		return err
	}
	e.proxy.Tunnels.Use(&e.proxy)
	e.app.onCleanup = append(e.app.onCleanup, func() error {
		e.proxy.Tunnels.Drop(&e.proxy)
		e.proxy.Upstream.CloseIdleConnections()
		return nil
	})
	if settings.Proxy == "" {
		settings.Proxy = e.site.url()
	}
	return nil
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (e *Egress) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	if e.app.await(w) {
		maps.Copy(r.Header, hiddenHeaders(r))
		e.proxy.ServeHTTP(w, r)
	}
	return nil
}

var (
	_ caddy.Provisioner           = (*Egress)(nil)
	_ caddyhttp.MiddlewareHandler = (*Egress)(nil)
	_ door                        = (*Egress)(nil)
)
