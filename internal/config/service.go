package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/x402"
)

const anyPayee = "any"

// Services finds the operator's entry for a destination.
type Services struct {
	all []serviceRule
	// byHost is keyed by a host or *.domain, with no port.
	byHost  map[string][]serviceRule
	byPayee map[string][]serviceRule
	// governsAccess is set when some entry has a rule for requests that pay nothing.
	governsAccess bool
}

type serviceRule struct {
	Host, Prefix string
	Facts        decision.Service
	Access       accessRule
}

func compileServices(entries []Service, agents map[string]*Principal, expand Expand) (Services, error) {
	services := Services{byHost: map[string][]serviceRule{}, byPayee: map[string][]serviceRule{}}
	for _, entry := range entries {
		rule, err := entry.compile(expand)
		for _, agent := range entry.Agents {
			if err == nil && agents[agent] == nil {
				err = fmt.Errorf("agents names %s, and there is no such agent", agent)
			}
		}
		name := hostOf(rule.Host)
		if err == nil && slices.ContainsFunc(services.byHost[name], func(other serviceRule) bool { return other.Facts.Name == rule.Facts.Name }) {
			err = errors.New("it is defined twice: merge the two blocks")
		}
		if err != nil {
			return Services{}, entry.Source.Blame(fmt.Errorf("service %s: %w", entry.Match, err))
		}
		services.all, services.byHost[name] = append(services.all, rule), append(services.byHost[name], rule)
		for _, payee := range rule.Facts.PayTo {
			services.byPayee[payee] = append(services.byPayee[payee], rule)
		}
		services.governsAccess = services.governsAccess || !reflect.ValueOf(rule.Access).IsZero()
	}
	for _, rules := range services.byHost {
		slices.SortFunc(rules, func(a, b serviceRule) int {
			return cmp.Or(len(b.Prefix)-len(a.Prefix), len(b.Host)-len(a.Host))
		})
	}
	return services, nil
}

func (s Service) compile(expand Expand) (rule serviceRule, err error) {
	if rule.Host, rule.Prefix, err = netguard.ParseService(s.Match); err != nil {
		return rule, err
	}
	if rule.Access, err = s.compileAccess(expand); err != nil {
		return rule, err
	}
	if len(s.Description) > MaxTextBytes {
		return rule, fmt.Errorf("its description has %d bytes, and the limit is %d", len(s.Description), MaxTextBytes)
	}
	rule.Facts = decision.Service{Name: rule.Host + rule.Prefix, Description: s.Description}
	if s.Category != "" {
		if rule.Facts.Category, err = ParseCategory(s.Category); err != nil {
			return rule, err
		}
	}
	payees, err := compileList("pay_to", s.PayTo, ParsePayee)
	if rule.Facts.AnyPayee = slices.Contains(payees, anyPayee); !rule.Facts.AnyPayee {
		rule.Facts.PayTo = payees
	} else if len(payees) > 1 {
		err = errors.New("pay_to is either any or a list of addresses, not both")
	}
	return rule, err
}

// ParsePayee reads one word of pay_to.
func ParsePayee(text string) (string, error) {
	if strings.EqualFold(text, anyPayee) {
		return anyPayee, nil
	}
	return x402.ParseAddress(text)
}

// Find returns the entry with the longest match for a host:port and a decoded
// path. If that names no payee, the payee of a shorter match holds.
func (s *Services) Find(hostPort, path string) decision.Service {
	var found decision.Service
	path = netguard.CleanPath(path)
	for _, rule := range s.onHost(hostPort) {
		if !rule.holds(path) {
			continue
		}
		if found.Name == "" {
			found = rule.Facts
		}
		if !found.AnyPayee && found.PayTo == nil {
			found.AnyPayee, found.PayTo = rule.Facts.AnyPayee, rule.Facts.PayTo
		}
	}
	return found
}

// Seller is a service, and a host:port that stands for it.
type Seller struct {
	Host    string
	Service decision.Service
}

// PaidAt lists the services whose pay_to names an address.
func (s *Services) PaidAt(payee string) (sellers []Seller) {
	for _, rule := range s.byPayee[payee] {
		sellers = append(sellers, Seller{HostPortOf(rule.Host), rule.Facts})
	}
	return sellers
}

// HostPortOf gives a host pattern a port, if it has none.
func HostPortOf(pattern string) string {
	return net.JoinHostPort(hostOf(pattern), cmp.Or(portOf(pattern), "443"))
}

// onHost lists the entries for a host:port, best first: the longest path, then
// the most exact host.
func (s *Services) onHost(hostPort string) (rules []*serviceRule) {
	name, _, _ := net.SplitHostPort(hostPort)
	for more := true; more; {
		candidates := s.byHost[name]
		for i := range candidates {
			if decision.HostMatches(candidates[i].Host, hostPort) {
				rules = append(rules, &candidates[i])
			}
		}
		_, name, more = strings.Cut(strings.TrimPrefix(name, "*."), ".")
		name = "*." + name
	}
	slices.SortStableFunc(rules, func(a, b *serviceRule) int { return len(b.Prefix) - len(a.Prefix) })
	return rules
}

func (r *serviceRule) holds(cleanPath string) bool {
	rest, found := strings.CutPrefix(cleanPath, r.Prefix)
	return found && (rest == "" || rest[0] == '/')
}

// Overlap names a service that shares a destination with a host pattern, if any does.
func (s *Services) Overlap(pattern string) (service string, found bool) {
	for _, rule := range s.all {
		if covers(pattern, rule.Host) || covers(rule.Host, pattern) {
			return rule.Facts.Name, true
		}
	}
	return "", false
}

// covers reports whether a wide pattern takes in some host of a narrow one.
func covers(wide, narrow string) bool {
	port := cmp.Or(portOf(narrow), portOf(wide), "443")
	return decision.HostMatches(wide, net.JoinHostPort(hostOf(narrow), port))
}

func hostOf(pattern string) string { return (&url.URL{Host: pattern}).Hostname() }
func portOf(pattern string) string { return (&url.URL{Host: pattern}).Port() }
