package caddymodule

import (
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/safe4-proxy/safe4/internal/netguard"
)

func init() {
	// The firewall comes before handle and route blocks, so that it also covers
	// the reverse proxies inside them.
	registerDirective("safe4_firewall", "invoke", parseFirewall)
	registerDirective("safe4_egress", "reverse_proxy", parseEgress)
	registerDirective("safe4_console", "reverse_proxy", func(h httpcaddyfile.Helper, base handler) (caddyhttp.MiddlewareHandler, error) {
		return &Console{handler: base}, parseDirective(h, "safe4_console", nil)
	})
}

func registerDirective(name, before string, parse func(httpcaddyfile.Helper, handler) (caddyhttp.MiddlewareHandler, error)) {
	httpcaddyfile.RegisterHandlerDirective(name, func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		h.Next()
		if err := checkAdminOption(h); err != nil {
			return nil, err
		}
		return parse(h, handler{Source: sourceOf(h.Dispenser)})
	})
	httpcaddyfile.RegisterDirectiveOrder(name, httpcaddyfile.Before, before)
}

// adminChecked is the last admin option that passed, since every handler asks.
var adminChecked atomic.Pointer[caddy.AdminConfig]

// checkAdminOption refuses `admin HOST:PORT` before `reload` would send the
// configuration, secrets and all, to whatever listens there.
func checkAdminOption(h httpcaddyfile.Helper) error {
	admin, _ := h.Option("admin").(*caddy.AdminConfig)
	app, found := h.Option(appName).(httpcaddyfile.App)
	if admin == nil || !found || adminChecked.Load() == admin {
		return nil // a missing safe4 block is reported when the handler loads
	}
	err := refuseTCPAdmin(admin, app.Value)
	if err == nil {
		adminChecked.Store(admin)
	}
	return err
}

func parseDirective(h httpcaddyfile.Helper, name string, known options) error {
	if h.CountRemainingArgs() > 0 {
		return h.Errf("%s has too many arguments: put its options in a block", name)
	}
	return known.parse(h.Dispenser, name)
}

func parseFirewall(h httpcaddyfile.Helper, base handler) (caddyhttp.MiddlewareHandler, error) {
	f := &Firewall{handler: base}
	h.Args(&f.Agent)
	return f, parseDirective(h, "safe4_firewall", options{"seller": checkedWord("HOST", &f.Seller, parseSeller)})
}

func parseEgress(h httpcaddyfile.Helper, base handler) (caddyhttp.MiddlewareHandler, error) {
	e := &Egress{handler: base}
	return e, parseDirective(h, "safe4_egress", options{
		"tunnel":         list("HOST", &e.Tunnel, netguard.ParsePattern),
		"allow_hosts":    list("HOST", &e.AllowHosts, netguard.ParsePattern),
		"upstream_proxy": word("URL", &e.UpstreamProxy),
	})
}
