package api

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/safe4-proxy/safe4/internal/reply"
)

// refuseOtherOrigins keeps web pages from calling through a visitor's browser.
func refuseOtherOrigins(next http.Handler) reply.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if origin := r.Header.Get("Origin"); origin != "" && !ownOrigin(origin, r.Host, local != nil && local.IP.IsLoopback()) {
			return reply.Errorf(http.StatusForbidden, "ORIGIN_NOT_ALLOWED", "A web page at %.200q may not call safe4.", origin)
		}
		next.ServeHTTP(w, r)
		return nil
	}
}

// ownOrigin reports whether a page is this server's own. Anyone can point a name
// at loopback, so there the name must be loopback's too.
func ownOrigin(origin, host string, onLoopback bool) bool {
	page, err := url.Parse(origin)
	if err != nil || page.Host == "" || !strings.EqualFold(page.Host, host) {
		return false
	}
	return !onLoopback || page.Hostname() == "localhost" || net.ParseIP(page.Hostname()).IsLoopback()
}
