package decision

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"unicode"
)

func checkCategory(f *Facts, task *Task) Check {
	allowed, category := task.Categories, f.Service.Category
	if category == "" && f.Claims != nil {
		category = f.Claims.Category
	}
	switch {
	case len(allowed) == 0:
		return passed
	case category == "":
		return asked(ServiceCategoryUnknown, "The task is limited to categories, and no service entry gives one for %s.", f.counterparty())
	case !slices.ContainsFunc(allowed, func(other string) bool { return SameCategory(category, other) }):
		return denied(ServiceCategoryOutsideTask, "The service's category is %s, and the task allows: %s.", category, strings.Join(allowed, ", "))
	}
	return passed
}

// SameCategory compares categories without regard to case, spaces, _ and -.
func SameCategory(a, b string) bool { return a == b || foldCategory(a) == foldCategory(b) }

func foldCategory(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || unicode.IsSpace(r) || unicode.Is(unicode.Dash, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// checkCounterparty needs each payee to be one that the task names, or one
// that its host stands for.
func checkCounterparty(f *Facts, task *Task) Check {
	host := f.Request.Host
	hostAllowed := len(task.Hosts)+len(task.Addresses) == 0 || AnyHostMatches(task.Hosts, host)
	expected := f.Service.PayTo
	if len(expected) == 0 {
		expected = f.Ledger.Pinned
	}
	payees := f.Payment.Payees
	if len(payees) == 0 { // an agent has asked about a host, and named no address
		payees = expected
	}
	if !hostAllowed && len(payees) == 0 {
		return denied(CounterpartyOutsideTask, "%s is not among the task's counterparties.", f.counterparty())
	}
	for _, payee := range payees {
		switch {
		case slices.Contains(task.Addresses, payee):
		case !hostAllowed:
			return denied(CounterpartyOutsideTask, "Neither %s nor the payee %s is among the task's counterparties.", cmp.Or(host, "a host"), payee)
		case !f.Service.AnyPayee && len(expected) > 0 && !slices.Contains(expected, payee):
			return asked(PayeeChanged, "%s asks to pay %s, and its known payee is %s. If the new one is right, name it in the service's pay_to.",
				host, payee, strings.Join(expected, ", "))
		}
	}
	return passed
}

func (f *Facts) counterparty() string {
	if f.Claims != nil {
		return f.Claims.Counterparty
	}
	return f.Request.Host
}

// HostMatches reports whether a normalised host:port fits a pattern: a host,
// or *.domain for every host below that domain, with an optional port.
func HostMatches(pattern, hostPort string) bool {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return false
	}
	name := strings.Trim(strings.TrimSuffix(pattern, ":"+port), "[]")
	if domain, wildcard := strings.CutPrefix(name, "*"); wildcard {
		return strings.HasSuffix(host, domain)
	}
	return name == host
}

// AnyHostMatches reports whether a host:port fits one of the patterns.
func AnyHostMatches(patterns []string, hostPort string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return HostMatches(pattern, hostPort) })
}
