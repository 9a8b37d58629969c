package caddymodule

import (
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/proxy"
)

func init() { caddy.RegisterModule(new(Console)) }

// Console serves the operator's routes. No agent can reach its port through safe4.
type Console struct {
	handler

	routes http.Handler
}

// CaddyModule implements caddy.Module.
func (*Console) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.safe4_console", New: func() caddy.Module { return new(Console) }}
}

func (c *Console) wire(app *App, site *site, _ *place) error {
	c.app, app.consoleURL = app, site.url()
	for _, address := range site.addresses() {
		app.closeToAgents(address)
	}
	return nil
}

func (c *Console) start(_ *proxy.Inspector, settings *datadir.Settings) error {
	a := c.app
	if !a.policy.Tokens.HasOperator() {
		a.log.Warn("nobody can use the console: add an operator, or set the variable that holds its token")
	}
	c.routes = (&console.Console{Books: a.books, Firewall: a.firewall, Index: a.index, Settings: settings, Metrics: a.metrics}).Handler()
	return nil
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	if c.app.await(w) {
		c.routes.ServeHTTP(w, r)
	}
	return nil
}

var (
	_ caddy.Provisioner           = (*Console)(nil)
	_ caddyhttp.MiddlewareHandler = (*Console)(nil)
	_ door                        = (*Console)(nil)
)
