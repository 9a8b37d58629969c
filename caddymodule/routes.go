package caddymodule

import (
	"errors"
	"maps"
	"net"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/proxy"
)

// door is one of safe4's handlers. The app finds each in Caddy's routes once
// those are whole, since a handler cannot see what comes after it.
type door interface {
	wire(app *App, site *site, at *place) error
	start(inspector *proxy.Inspector, settings *datadir.Settings) error
	blame(err error) error
}

// handler is what every door has.
type handler struct {
	// Source is the Caddyfile line, for error messages.
	Source config.Source `json:"source,omitempty"`

	app *App
}

// Provision makes sure that the app, which does the rest, is there.
func (h *handler) Provision(ctx caddy.Context) error {
	if _, configured := wholeConfig(ctx).AppsRaw[appName]; !configured {
		return h.blame(errors.New("there is no safe4 app: add a `safe4 { agent NAME { … } }` block to the global options"))
	}
	return nil
}

func (h *handler) blame(err error) error { return h.Source.Blame(err) }

func (*handler) start(*proxy.Inspector, *datadir.Settings) error { return nil }

// place is where a handler stands in a server's routes.
type place struct {
	handler caddyhttp.MiddlewareHandler
	parent  *place
	// list is the route list that holds it.
	list *caddyhttp.Route
	// hostMatched is set when it gets only the requests for certain hosts.
	hostMatched bool
	// conditional is set when a matcher other than a host's stands before it.
	conditional bool
}

// site is a Caddy server, with its handlers in the order in which they can run.
type site struct {
	server  *caddyhttp.Server
	places  []*place
	invoked map[string]bool
	front   *front
}

func (a *App) wireServers() error {
	httpApp, err := a.ctx.AppIfConfigured("http")
	if errors.Is(err, caddy.ErrNotConfigured) {
		return nil
	} else if err != nil {
		return err
	}
	servers := httpApp.(*caddyhttp.App).Servers
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		site := &site{server: servers[name], invoked: map[string]bool{}}
		site.walk(site.server.Routes, nil)
		if site.server.Errors != nil {
			site.walk(site.server.Errors.Routes, nil)
		}
		for _, at := range site.places {
			if door, ok := at.handler.(door); ok {
				site.guard()
				if err := door.wire(a, site, at); err != nil {
					return door.blame(err)
				}
				a.doors = append(a.doors, door)
			}
		}
	}
	return nil
}

func (s *site) walk(routes caddyhttp.RouteList, parent *place) {
	for _, route := range routes {
		hostMatched := parent != nil && parent.hostMatched || slices.ContainsFunc(route.MatcherSets, matchesHost)
		conditional := parent != nil && parent.conditional || slices.ContainsFunc(route.MatcherSets, func(set caddyhttp.MatcherSet) bool {
			return len(set) != 1 || !matchesHost(set)
		})
		for _, handler := range route.Handlers {
			at := &place{handler, parent, &routes[0], hostMatched, conditional}
			s.places = append(s.places, at)
			for _, nested := range s.nestedRoutes(handler) {
				s.walk(nested, at)
			}
		}
	}
}

func matchesHost(set caddyhttp.MatcherSet) bool {
	return slices.ContainsFunc(set, func(matcher any) bool {
		_, ok := matcher.(*caddyhttp.MatchHost)
		return ok
	})
}

func (s *site) nestedRoutes(handler caddyhttp.MiddlewareHandler) (nested []caddyhttp.RouteList) {
	switch handler := handler.(type) {
	case *caddyhttp.Subroute:
		if nested = append(nested, handler.Routes); handler.Errors != nil {
			nested = append(nested, handler.Errors.Routes)
		}
	case *reverseproxy.Handler:
		for _, response := range handler.HandleResponse {
			nested = append(nested, response.Routes)
		}
	case *caddyhttp.Invoke:
		if route := s.server.NamedRoutes[handler.Name]; route != nil && !s.invoked[handler.Name] {
			s.invoked[handler.Name] = true
			nested = append(nested, caddyhttp.RouteList{*route})
		}
	}
	return nested
}

// startsWith reports whether a handler is the first to see every request that
// the server has a route for.
func (s *site) startsWith(at *place) bool {
	for _, before := range s.places[:slices.Index(s.places, at)] {
		if _, onlyNests := before.handler.(*caddyhttp.Subroute); !onlyNests {
			return false
		}
	}
	return !at.conditional && (!at.hostMatched || len(s.server.Routes) == 1)
}

// proxiesAfter lists the reverse proxies that follow a handler in its own block
// or, if there are none, in the nearest block around it that has some.
func (s *site) proxiesAfter(from *place) (proxies []*reverseproxy.Handler) {
	later := s.places[slices.Index(s.places, from)+1:]
	for block := from; block != nil && len(proxies) == 0; block = block.parent {
		if block.hostMatched && block.parent == nil && block != from {
			break // the rest are other sites
		}
		for _, at := range later {
			if proxy, ok := at.handler.(*reverseproxy.Handler); ok && at.within(block.list) {
				proxies = append(proxies, proxy)
			}
		}
	}
	return proxies
}

func (p *place) within(list *caddyhttp.Route) bool {
	return p != nil && (p.list == list || p.parent.within(list))
}

// addresses lists where the site listens.
func (s *site) addresses() (addresses []caddy.NetworkAddress) {
	for _, listen := range s.server.Listen {
		// Caddy has refused an address that does not parse.
		if address, err := caddy.ParseNetworkAddress(listen); err == nil && !address.IsUnixNetwork() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// url is where a program on this machine reaches the site, or "".
func (s *site) url() string {
	addresses := s.addresses()
	if len(addresses) == 0 {
		return ""
	}
	address := addresses[0]
	if ip := net.ParseIP(address.Host); address.Host == "" || ip.IsUnspecified() {
		address.Host = "127.0.0.1"
	}
	if len(s.server.TLSConnPolicies) > 0 {
		return "https://" + address.JoinHostPort(0)
	}
	return "http://" + address.JoinHostPort(0)
}
