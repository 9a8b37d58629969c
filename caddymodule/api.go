package caddymodule

import (
	"maps"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/mcp"
)

func init() {
	caddy.RegisterModule(new(API))
	registerDirective("safe4_api", "reverse_proxy", func(h httpcaddyfile.Helper, base handler) (caddyhttp.MiddlewareHandler, error) {
		return &API{handler: base}, parseDirective(h, "safe4_api", nil)
	})
}

// API serves the agents' tools, over MCP and REST.
type API struct {
	handler

	routes http.Handler
}

// CaddyModule implements caddy.Module.
func (*API) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.safe4_api", New: func() caddy.Module { return new(API) }}
}

func (a *API) wire(app *App, _ *site, _ *place) error {
	a.app = app
	return nil
}

func (a *API) start(*proxy.Inspector, *datadir.Settings) error {
	server := &api.Server{Firewall: a.app.firewall, Seller: a.app.seller, Actions: a.app.queue}
	a.routes = server.Routes(mcp.Handler(server))
	return nil
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	if !a.app.await(w) {
		return nil
	}
	if hidden := hiddenHeaders(r); hidden != nil {
		// They go on a copy, which no logger sees.
		r = r.Clone(r.Context())
		maps.Copy(r.Header, hidden)
	}
	a.routes.ServeHTTP(w, r)
	return nil
}

var (
	_ caddy.Provisioner           = (*API)(nil)
	_ caddyhttp.MiddlewareHandler = (*API)(nil)
	_ door                        = (*API)(nil)
)
