package caddymodule

import (
	"encoding/json"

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

// checkAdminOption refuses `admin HOST:PORT` before a reload is even tried:
// Caddy moves its admin API first, and leaves it there if the rest then fails.
func checkAdminOption(h httpcaddyfile.Helper) error {
	admin, _ := h.Option("admin").(*caddy.AdminConfig)
	global, _ := h.Option(appName).(httpcaddyfile.App)
	var app App
	if admin == nil || json.Unmarshal(global.Value, &app) != nil || app.AllowTCPAdmin {
		return nil //nolint:nilerr // a missing safe4 block is reported when the handler loads
	}
	addresses, err := adminAddresses(admin)
	if len(addresses) > 0 {
		return errTCPAdmin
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
