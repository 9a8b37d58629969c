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
	all     []*serviceRule
	byHost  netguard.HostIndex[*hostRules]
	byPayee map[string][]Seller
	// governsAccess is set when some entry has a rule for requests that pay nothing.
	governsAccess bool
}

// hostRules holds the entries of one host pattern.
type hostRules struct {
	entries prefixIndex[*serviceRule]
	approve prefixIndex[routeRule]
}

type serviceRule struct {
	Host, Prefix string
	Facts        decision.Service
	Access       accessRule
}

func compileServices(entries []Service, agents map[string]*Principal, expand Expand) (Services, error) {
	services := Services{byHost: netguard.HostIndex[*hostRules]{}, byPayee: map[string][]Seller{}}
	for _, entry := range entries {
		rule, err := entry.compile(expand)
		for _, agent := range entry.Agents {
			if err == nil && agents[agent] == nil {
				err = fmt.Errorf("agents names %s, and there is no such agent", agent)
			}
		}
		if err == nil {
			err = services.add(&rule)
		}
		if err != nil {
			return Services{}, entry.Source.Blame(fmt.Errorf("service %s: %w", entry.Match, err))
		}
	}
	return services, nil
}

func (s *Services) add(rule *serviceRule) error {
	host := s.byHost.Get(rule.Host)
	if host == nil {
		host = new(hostRules)
		s.byHost.Set(rule.Host, host)
	} else if host.entries.values[rule.Prefix] != nil {
		return errors.New("it is defined twice: merge the two blocks")
	}
	s.all = append(s.all, rule)
	host.entries.add(rule.Prefix, rule)
	for _, route := range rule.Access.Approve {
		host.approve.add(route.start, route)
	}
	for _, payee := range rule.Facts.PayTo {
		s.byPayee[payee] = append(s.byPayee[payee], Seller{HostPortOf(rule.Host), rule.Facts})
	}
	s.governsAccess = s.governsAccess || !reflect.ValueOf(rule.Access).IsZero()
	return nil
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
	rule.Facts = decision.Service{Name: rule.Host + rule.Prefix, Description: tidy(s.Description)}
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
	path = netguard.CleanPath(path)
	rule := s.longest(hostPort, path, anyRule)
	if rule == nil {
		return decision.Service{}
	}
	found := rule.Facts
	if !rule.namesPayee() {
		if shorter := s.longest(hostPort, path, (*serviceRule).namesPayee); shorter != nil {
			found.AnyPayee, found.PayTo = shorter.Facts.AnyPayee, shorter.Facts.PayTo
		}
	}
	return found
}

func anyRule(*serviceRule) bool { return true }

func (r *serviceRule) namesPayee() bool { return r.Facts.AnyPayee || r.Facts.PayTo != nil }

// longest returns the wanted entry with the longest path, and then the most exact host, or nil.
func (s *Services) longest(hostPort, cleanPath string, wanted func(*serviceRule) bool) (best *serviceRule) {
	for host := range s.byHost.Matches(hostPort) {
		for rule := range host.entries.along(cleanPath) {
			if best != nil && len(rule.Prefix) <= len(best.Prefix) {
				break
			}
			if rest := cleanPath[len(rule.Prefix):]; (rest == "" || rest[0] == '/') && wanted(rule) {
				best = rule
			}
		}
	}
	return best
}

// Seller is a service, and a host:port that stands for it.
type Seller struct {
	Host    string
	Service decision.Service
}

// PaidAt lists the services whose pay_to names an address. The list must not be changed.
func (s *Services) PaidAt(payee string) []Seller { return s.byPayee[payee] }

// HostPortOf gives a host pattern a port, if it has none.
func HostPortOf(pattern string) string {
	return net.JoinHostPort(hostOf(pattern), cmp.Or(portOf(pattern), "443"))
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
