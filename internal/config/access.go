package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/x402"
)

// Route is a method, or *, and a path in which * stands for anything.
type Route struct {
	Method string `json:"method"`
	Path   string `json:"path"`
}

type routeRule struct {
	Method string
	Path   *regexp.Regexp
	// start is how every path that fits begins.
	start string
}

func (r routeRule) fits(method, path string) bool {
	return r.takes(method) && strings.HasPrefix(path, r.start) && r.Path.MatchString(path)
}

// takes counts HEAD as GET, since servers run the same code for both.
func (r routeRule) takes(method string) bool {
	return r.Method == "*" || strings.EqualFold(r.Method, method) || r.Method == http.MethodGet && strings.EqualFold(method, http.MethodHead)
}

// accessRule is what a service entry says about requests, paid or not.
type accessRule struct {
	header         http.Header // kept out of the policy's hash
	HeaderNames    []string
	Agents         []string
	Allow, Approve []routeRule
	Idempotent     bool
	Rails          []string
}

// Access is what the operator's rules say about one request.
type Access struct {
	// Governed is set if the host has an entry, so that the method may matter.
	Governed bool
	// Header holds the credentials to add. It must not be changed.
	Header        http.Header
	NeedsApproval bool
	// Idempotent means that the service honours Idempotency-Key.
	Idempotent bool
	// Rails lists the payment rails, beside x402, that may pass.
	Rails []string
}

// Visit is a request, as far as the operator's rules look at it.
type Visit struct {
	Agent string
	// Methods holds the request's method, and any that it asks to be taken for.
	Methods []string
	// Host is a normalised host:port, and Path is decoded.
	Scheme, Host, Path string
	// NoCredentials is set for a request that gets no service's header.
	NoCredentials bool
}

// Access applies the entry with the longest match, and the approve rules of
// every entry for the host: /v1/refunds* also means /v1/refunds.json, which is
// outside an entry for /v1/refunds.
func (s *Services) Access(visit Visit) (access Access) {
	if !s.governsAccess {
		return access
	}
	for range s.byHost.Matches(visit.Host) {
		access.Governed = true
	}
	if !access.Governed {
		return access
	}
	// Servers differ on how they tidy a path, so both readings must be safe.
	paths := slices.Compact([]string{netguard.CleanPath(visit.Path), strings.ToLower(visit.Path)})
	best := &accessRule{}
	if rule := s.longest(visit.Host, paths[0], anyRule); rule != nil {
		best = &rule.Access
	}
	access.Idempotent, access.Rails = best.Idempotent, best.Rails
	if best.header != nil && !visit.NoCredentials && (best.Agents == nil || slices.Contains(best.Agents, visit.Agent)) && keepsSecrets(visit) {
		access.Header = best.header
	}
	for _, method := range visit.Methods {
		for _, path := range paths {
			reads := method == http.MethodGet || method == http.MethodHead
			fits := func(route routeRule) bool { return route.fits(method, path) }
			if access.Header != nil && !reads && !slices.ContainsFunc(best.Allow, fits) || s.holds(visit.Host, method, path) {
				access.NeedsApproval = true
			}
		}
	}
	return access
}

// holds reports whether an approve rule of the host takes a request.
func (s *Services) holds(hostPort, method, path string) bool {
	for host := range s.byHost.Matches(hostPort) {
		for route := range host.approve.along(path) {
			if route.fits(method, path) {
				return true
			}
		}
	}
	return false
}

// keepsSecrets reports whether nobody on the way could read a credential.
func keepsSecrets(visit Visit) bool {
	if visit.Scheme == "https" {
		return true
	}
	host, _, _ := net.SplitHostPort(visit.Host)
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

func (s Service) compileAccess(expand Expand) (rule accessRule, err error) {
	rule.Idempotent = s.Idempotent
	var allowErr, approveErr, agentsErr, railsErr error
	rule.Allow, allowErr = compileEach(s.Allow, Route.compile)
	rule.Approve, approveErr = compileEach(s.Approve, Route.compile)
	rule.Agents, agentsErr = compileList("agents", s.Agents, func(name string) (string, error) { return name, CheckName(name) })
	rule.Rails, railsErr = compileEach(s.Rails, ParseRail)
	if err := cmp.Or(allowErr, approveErr, agentsErr, railsErr, s.checkRoutesFit()); err != nil {
		return rule, err
	}
	if len(s.Headers) == 0 {
		if s.Allow != nil || s.Agents != nil {
			err = errors.New("allow and agents say who may use the service's header, and it has none: add one, or use approve to hold requests")
		}
		return rule, err
	}
	rule.header, err = CompileHeaders(s.Headers, expand)
	rule.HeaderNames = slices.Sorted(maps.Keys(rule.header))
	return rule, err
}

// checkRoutesFit refuses a route outside the entry's path, which would silently never apply.
func (s Service) checkRoutesFit() error {
	_, prefix, err := netguard.ParseService(s.Match)
	for _, route := range slices.Concat(s.Allow, s.Approve) {
		start, _, wild := strings.Cut(route.decodedPath(), "*")
		if !strings.HasPrefix(start+"/", prefix+"/") && (!wild || !strings.HasPrefix(prefix, start)) {
			return fmt.Errorf("the route %s %s is outside the service's path: write the whole path, starting with %s", route.Method, route.Path, prefix)
		}
	}
	return err
}

// CompileHeaders checks headers whose values are secrets. With a nil expand,
// the values stay as they are.
func CompileHeaders(written map[string]string, expand Expand) (header http.Header, err error) {
	header = http.Header{}
	for name, value := range written {
		if value = plainSpaces.Replace(value); expand != nil {
			if value, err = expand(value); err != nil {
				return nil, fmt.Errorf("header %s: %w", name, err)
			}
		}
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf(`header %.40q is not valid: write it as header Authorization "Bearer {env.KEY}", with no colon`, name)
		}
		if header.Values(name) != nil {
			return nil, fmt.Errorf("header %.40s is given twice: keep one", name)
		}
		header.Set(name, value)
	}
	return header, nil
}

// Check checks a route.
func (r Route) Check() error {
	if !slices.Contains(routeMethods, strings.ToUpper(r.Method)) || !strings.HasPrefix(r.Path, "/") && r.Path != "*" || strings.Contains(r.Path, "?") {
		return fmt.Errorf("%q is not a route: write a method and a path with no query, as in POST /v1/refunds*", r.Method+" "+r.Path)
	}
	return nil
}

// routeMethods is a closed list, since a rule with a misspelt method would hold nothing.
var routeMethods = strings.Fields("* GET HEAD POST PUT PATCH DELETE OPTIONS TRACE QUERY COPY MOVE MKCOL LOCK UNLOCK PROPFIND PROPPATCH")

func (r Route) decodedPath() string {
	decoded, err := url.PathUnescape(r.Path)
	if err != nil {
		decoded = r.Path
	}
	return strings.ToLower(decoded)
}

func (r Route) compile() (routeRule, error) {
	if err := r.Check(); err != nil {
		return routeRule{}, err
	}
	pattern := regexp.QuoteMeta(strings.TrimSuffix(r.decodedPath(), "/"))
	// /v1/refunds/* takes in /v1/refunds itself.
	if start, found := strings.CutSuffix(pattern, `/\*`); found {
		pattern = start + `(/\*)?`
	}
	path, err := regexp.Compile("(?s)^" + strings.ReplaceAll(pattern, `\*`, ".*") + "/?$")
	start, _, _ := strings.Cut(r.decodedPath(), "*")
	return routeRule{strings.ToUpper(r.Method), path, strings.TrimSuffix(start, "/")}, err
}

// ParseRail checks the name of a payment rail other than x402.
func ParseRail(name string) (string, error) { return Choose(name, x402.Rails) }
