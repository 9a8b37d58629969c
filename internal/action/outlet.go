package action

import (
	"net/http"
	"net/url"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/proxy"
)

// idleTime is shorter than servers keep a connection. A POST that is written as
// its server hangs up would have an unknown outcome.
const idleTime = time.Second

// Outlet is one way out.
type Outlet struct {
	// hosts is empty if all are allowed.
	hosts    netguard.Hosts
	upstream *proxy.Upstream
}

// NewOutlet leads to some hosts, or to all, past the address guard and through
// the company's proxy if via names one.
func NewOutlet(guard *netguard.Guard, hosts []string, via *url.URL) Outlet {
	upstream := proxy.NewUpstream(guard, via)
	upstream.IdleConnTimeout = idleTime
	outlet := Outlet{netguard.Hosts{}, upstream}
	outlet.hosts.Add(hosts...)
	return outlet
}

// Outlets sends each request by the first outlet that leads to its host.
type Outlets []Outlet

// RoundTrip implements http.RoundTripper, for a URL with a normalised host:port.
func (outlets Outlets) RoundTrip(out *http.Request) (*http.Response, error) {
	for _, outlet := range outlets {
		if len(outlet.hosts) == 0 || outlet.hosts.Has(out.URL.Host) {
			return outlet.upstream.RoundTrip(out)
		}
	}
	return nil, decision.Refuse(decision.DestinationNotAllowed, "%s is not among the proxy's allow_hosts.", out.URL.Host)
}
