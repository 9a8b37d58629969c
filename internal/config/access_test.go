package config_test

import (
	"net"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/config"
)

func routesOf(lines ...string) (routes []config.Route) {
	for _, line := range lines {
		method, path, _ := strings.Cut(line, " ")
		routes = append(routes, config.Route{Method: method, Path: path})
	}
	return routes
}

func TestAccessAddsCredentialsAndHoldsRequests(t *testing.T) {
	key := map[string]string{"Authorization": "key"}
	policy, err := (&config.Config{Agents: []config.Agent{{Name: "a"}, {Name: "b"}}, Services: []config.Service{
		{Match: "api.test", Headers: key, Agents: []string{"a"}, Allow: routesOf("POST /v1/customers*", "* /v1/refunds"),
			Approve: routesOf("POST /v1/refunds*", "get /v1/pay%20out")},
		{Match: "api.test/v1/refunds/bulk", Category: "other"},
		{Match: "127.0.0.1", Headers: key},
		{Match: "shop.test/v1/refunds", Approve: routesOf("POST /v1/refunds*")},
	}}).Compile(nil)
	if err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]string{
		"a GET https://api.test:443/v1/charges":                  "header",
		"a POST https://api.test:443/v1/customers/1":             "header",
		"a POST https://api.test:443/v1/charges":                 "header held",
		"a GET,DELETE https://api.test:443/v1/customers/1":       "header held",
		"a POST https://api.test:443/v1/customers/../charges":    "header held",
		"a POST https://api.test:443/v1/charges/../customers":    "header held",
		"a POST https://api.test:443/v1/refunds":                 "header held",
		"a GET http://api.test:80/v1/charges":                    "",
		"a GET http://127.0.0.1:80/":                             "header",
		"a GET https://api.test.other.test:443/":                 "",
		"b POST https://api.test:443/v1/charges":                 "",
		"b POST https://api.test:443//V1/./refunds;x":            "held",
		"b POST http://api.test:80/v1/%72efunds":                 "held",
		"b POST https://api.test:443/v1/refunds/bulk/inheritors": "held",
		"b POST https://shop.test:443/v1/refunds.json":           "held",
		"b POST https://shop.test:443/v1/refunds/../../x":        "held",
		"b POST https://shop.test:443/v1/orders":                 "",
		"b GET https://api.test:443/v1/pay%20out":                "held",
		"b HEAD https://api.test:443/v1/pay%20out":               "held",
	} {
		words := strings.Fields(request)
		link, _ := url.Parse(words[2])
		access := policy.Services.Access(config.Visit{
			Agent: words[0], Methods: strings.Split(words[1], ","), Scheme: link.Scheme, Host: net.JoinHostPort(link.Hostname(), link.Port()), Path: link.Path,
		})
		got := map[bool]string{true: "header "}[access.Header != nil] + map[bool]string{true: "held"}[access.NeedsApproval]
		if strings.TrimSpace(got) != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

func TestARouteThatCouldNeverApplyIsRefused(t *testing.T) {
	for route, valid := range map[string]bool{
		"POST /v1/refunds": true, "POST /v1": true, "* /v*": true, "POST *": true, "POST /*/refunds": true,
		"POST /refunds*": false, "POST /v10": false, "PSOT /v1/refunds": false, "POST|PUT /v1/refunds": false, "POST /v1/refunds?x": false,
	} {
		_, err := (&config.Config{Services: []config.Service{{Match: "api.test/v1", Approve: routesOf(route)}}}).Compile(nil)
		if (err == nil) != valid {
			t.Errorf("%s: %v", route, err)
		}
	}
}

// The index must find a rule for every spelling that its pattern takes.
func TestApproveHoldsExactlyThePathsOfItsRoutes(t *testing.T) {
	routes, paths := rapid.StringMatching(`\*|(/([ab]{1,2}\*?|\*)){1,3}/?`), rapid.StringMatching(`(/[ab]{1,3}){1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		path, want := paths.Draw(t, "path"), false
		var approve []config.Route
		for _, route := range rapid.SliceOfN(routes, 1, 3).Draw(t, "routes") {
			approve = append(approve, config.Route{Method: "POST", Path: route})
			route = strings.TrimSuffix(route, "/")
			want = want || globFits(route, path) || strings.HasSuffix(route, "/*") && globFits(strings.TrimSuffix(route, "/*"), path)
		}
		policy, err := (&config.Config{Services: []config.Service{{Match: "*.test", Approve: approve}, {Match: "api.test/a"}}}).Compile(nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := policy.Services.Access(config.Visit{Methods: []string{"POST"}, Host: "api.test:443", Path: path}).NeedsApproval; got != want {
			t.Fatalf("got %t", got)
		}
	})
}

func globFits(pattern, text string) bool {
	if pattern == "" {
		return text == ""
	} else if pattern[0] == '*' {
		return globFits(pattern[1:], text) || text != "" && globFits(pattern, text[1:])
	}
	return text != "" && text[0] == pattern[0] && globFits(pattern[1:], text[1:])
}
