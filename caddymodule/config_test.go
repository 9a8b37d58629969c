package caddymodule_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

var examplePorts = strings.NewReplacer(":8401", ":{{firewall}}", ":8402", ":{{egress}}", ":8403", ":{{api}}", ":8404", ":{{console}}")

func readFile(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	s4.Must(t, err)
	return string(content)
}

func adapt(caddyfile string) (string, error) {
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), map[string]any{"filename": "Caddyfile"})
	return string(adapted), err
}

func TestExampleRunsAsItStands(t *testing.T) {
	t.Parallel()
	seller, example := s4.NewTLSSeller(t), readFile(t, "..", "Caddyfile.example")
	expectEqual(t, "sites on loopback", strings.Count(example, "bind 127.0.0.1"), strings.Count(example, "\n:8"))
	server := s4.Start(t, strings.ReplaceAll(examplePorts.Replace(example), "data.example.com", seller.Host))
	token := strings.TrimSpace(readFile(t, server.Data, "tokens", "researcher"))
	server.Restart()

	agent := server.Agent(t, s4.Firewall, token)
	agent.Buy(seller.Sell("/prices", s4.OnTask, "0.25")).Expect(200, matched)
	agent.Buy(seller.Sell("/card", s4.OffTask, "0.25")).Expect(403, "PURCHASE_PURPOSE_MISMATCH")
	dialWire(t, server.Addr("egress")).ask("GET "+seller.URL+" HTTP/1.1", "Host: "+seller.Host, "Proxy-Authorization: Bearer "+token).Expect(403, "DESTINATION_NOT_ALLOWED")
	expectEqual(t, "entries", len(server.Entries(t)), 4)
	expectNoText(t, server.Log(), token, `"level":"error"`, "nobody can use the console")

	server = s4.Start(t, examplePorts.Replace(example), s4.WithEnv("SAFE4_OPERATOR_TOKEN="))
	expectText(t, server.Log(), "nobody can use the console")
}

func TestJSONForm(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	config := fmt.Sprintf(`{"apps": {
		"safe4": {"model": "off", "agents": [{"name": "a", "limits": {"per_payment": 0.30}, "task": {"id": "t", "text": %q, "budget": "$0.50"}}]},
		"http": {"servers": {"in": {"listen": ["127.0.0.1:{{firewall}}"], "routes": [{"handle": [
			{"handler": "safe4_firewall", "agent": "a"}, {"handler": "reverse_proxy", "upstreams": [{"dial": %q}]}]}]}}}}}`, s4.TaskText, seller.Host)
	server := s4.Start(t, config)
	agent := server.Agent(t, s4.Firewall, "")
	agent.Buy(seller.Sell("/prices", s4.OnTask, "0.31")).Expect(403, "AGENT_TRANSACTION_CAP_EXCEEDED")
	agent.Buy(seller.Sell("/prices", s4.OnTask, "0.30")).Expect(200, matched)
	agent.Buy(seller.URL+"/prices").Expect(403, "TASK_BUDGET_EXCEEDED")

	server.Configure(strings.Replace(config, `"budget"`, `"budgett"`, 1))
	expectText(t, server.Run("validate", "--config", server.ConfigFile).Stderr, "budgett")
	server.Configure(strings.Replace(config, `"budget"`, `"counterparties": [], "budget"`, 1))
	expectText(t, server.Run("validate", "--config", server.ConfigFile).Stderr, "counterparties is empty")
}

// expectBlame checks that an error names the line that ends in #!, and the fix.
func expectBlame(t *testing.T, caddyfile, problem, fix string) {
	t.Helper()
	before, _, _ := strings.Cut(caddyfile, "#!")
	if line := fmt.Sprintf(`Caddyfile:%d\b`, strings.Count(before, "\n")+1); !regexp.MustCompile(line).MatchString(problem) || !strings.Contains(problem, fix) {
		t.Errorf("want %s and %q in: %s", line, fix, problem)
	}
}

func TestMistakesInTheSafe4BlockNameLineAndFix(t *testing.T) {
	t.Parallel()
	for lines, fix := range map[string]string{
		"agnet a #!":                                               "agent, allow_private",
		"agent { #!\n}":                                            "agent NAME",
		"agent a/b #!":                                             "letters, digits",
		"agent a\nagent a #!":                                      "defined twice",
		"agent a {\nmode audit #!\n}":                              "enforce or observe",
		"agent a {\nlimits {\ndaily 1,000 #!\n}\n}":                "leave out the comma",
		"agent a {\nlimits {\ndaily -1 #!\n}\n}":                   "negative",
		"agent a {\nlimits {\ndaily 5 EUR #!\n}\n}":                "in dollars",
		"agent a {\nlimits {\ndaily 1\ndaily 2 #!\n}\n}":           "keep one",
		"agent a {\nlimits {\nrate fast #!\n}\n}":                  "60/1m",
		"agent a {\nlimits {\nrate 1/.5x #!\n}\n}":                 "60/1m",
		"agent a {\nbudget 5 #!\n}":                                "task",
		"agent a {\ntask t { #!\nbudget 5\n}\n}":                   "add text",
		"agent a {\ntask t {\ntext x\ncategories #!\n}\n}":         "categories CATEGORY",
		"agent a {\ntask t {\ntext x\ncounterparties 0x1 #!\n}\n}": "address",
		"networks moon #!":                                         "moon",
		"max_validity soon #!":                                     "24h",
		"allow_private localhost #!":                               "127.0.0.1",
		"service a..example #!":                                    "api.example.com",
		"service a.example\nservice A.example. #!":                 "defined twice",
		"service a.example {\npay_to bob #!\n}":                    "address",
		"asset base 0x1111111111111111111111111111111111111111 #!": "decimals 6",
		"operator ops #!":                                          "operator NAME TOKEN",
	} {
		caddyfile := s4.Block("", s4.Block("safe4", lines))
		_, err := adapt(caddyfile)
		expectBlame(t, caddyfile, fmt.Sprint(err), fix)
	}
}

func TestMistakesInSitesNameLineAndFix(t *testing.T) {
	t.Parallel()
	global := s4.Block("", s4.Block("safe4", "model off", "agent a", "service *.seller.invalid"))
	server := s4.New(t, "")
	for caddyfile, fix := range map[string]string{
		s4.Site("p", "safe4_egress #!"):                                                       "add a `safe4",
		global + "http://127.0.0.1:{{p}} {\nsafe4_egress #!\n}":                               ":PORT",
		global + s4.Site("p", "safe4_egress { #!\ntunnel api.seller.invalid\n}"):              "remove one of the two",
		global + s4.Site("p", "safe4_egress { #!\nupstream_proxy socks5://u:hunter2@h\n}"):    "must be a URL",
		global + s4.Site("p", "safe4_firewall #!"):                                            "needs a reverse_proxy",
		global + s4.Site("p", "route {\nreverse_proxy 127.0.0.1:{{q}}\nsafe4_firewall #!\n}"): "needs a reverse_proxy",
		global + s4.Site("p", "safe4_firewall b #!", "reverse_proxy 127.0.0.1:{{q}}"):         "the safe4 block has: a",
		global + s4.Site("p", "safe4_firewall #!", "reverse_proxy {header.X-Target}"):         "seller HOST",
		s4.Block("", s4.Block("safe4", "model off", "agent a { #!\ntoken {env.NOT_SET}\n}")):  "{env.NOT_SET} is empty",
	} {
		server.Configure(caddyfile)
		result := server.Run("validate", "--config", server.ConfigFile)
		expectEqual(t, "exit code", result.Code, 1)
		expectBlame(t, caddyfile, result.Stderr, fix)
		expectNoText(t, result.Stderr, "hunter2")
	}
}

func TestAdminAPIIsNeverOnTCPByDefault(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	expectText(t, server.Log(), "unix/"+server.Dir, "admin.sock|0600")

	const onTCP = `{"admin": {"listen": "127.0.0.1:{{admin}}"}, "apps": {"safe4": {"model": "off"}}}`
	socket := regexp.MustCompile(`unix/[^|"]*`).FindString(server.Log())
	server.Configure(onTCP)
	expectFailure(t, server.Run("reload", "--config", server.ConfigFile, "--address", socket), "allow_tcp_admin")
	server.Reload(s4.Config{}.String())
	expectNoText(t, server.Log(), server.Addr("admin"))

	server.Configure(s4.Config{Caddy: "admin 127.0.0.1:{{admin}}"}.String())
	expectText(t, fmt.Sprint(server.TryStart()), "allow_tcp_admin")
	expectText(t, fmt.Sprint(s4.New(t, onTCP).TryStart()), "allow_tcp_admin")

	server.Configure(s4.Config{Caddy: "admin off"}.String())
	server.Restart()
}

func TestValidateAndASecondStartLeaveTheServerAlone(t *testing.T) {
	config := s4.Config{Seller: s4.NewTLSSeller(t)}
	r := oneWay(t, config, s4.Egress)
	r.server.MustRun("validate", "--config", r.server.ConfigFile)
	r.Buy(r.url).Expect(200, matched)

	expectText(t, r.server.Run("run", "--config", r.server.ConfigFile).Stderr, "in use by a running safe4")
	config.Task = "budget 0.25"
	r.server.Reload(config.String())
	r.Buy(r.url).Expect(403, "TASK_BUDGET_EXCEEDED")
}

func TestFirewallCoversEveryProxyAfterIt(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	seller.Sell("/prices", s4.OnTask, "0.25")
	seller.Sell("/card", s4.OffTask, "0.25")
	proxy := "reverse_proxy " + seller.Host
	sites := map[string]string{
		"written_first": proxy + "\nsafe4_firewall",
		"handles":       "safe4_firewall\nhandle /card {\n" + proxy + "\n}\nhandle {\n" + proxy + "\n}",
		"inside":        "handle {\nsafe4_firewall\n" + proxy + "\n}",
		"route":         "route {\nsafe4_firewall\n}\n" + proxy,
		"named":         "safe4_firewall\ninvoke out",
		"errors":        "safe4_firewall\nreverse_proxy 127.0.0.1:{{nobody}}\nhandle_errors {\n" + proxy + "\n}",
		"balanced":      "safe4_firewall {\nseller " + seller.Host + "\n}\n" + proxy + " " + seller.Host,
	}
	config := s4.Config{Sites: "&(out) {\n" + proxy + "\n}\n"}
	for name, lines := range sites {
		config.Sites += s4.Site(name, lines)
	}
	// Policy follows the path that the seller gets, whichever handler rewrites it.
	config.Safe4 = s4.Block("service "+seller.Host+"/prices", "category research") + s4.Block("service "+seller.Host+"/other", "category games")
	config.Task = "categories research"
	config.Sites += s4.Site("rewritten", "safe4_firewall", "@key header X-Api-Key k", "handle @key {\nrewrite * /other\n"+proxy+"\n}")
	server := s4.Start(t, config.String())
	for name := range sites {
		t.Run(name, func(t *testing.T) {
			agent := server.Agent(t, s4.Way{Port: name}, s4.AgentToken)
			agent.Buy(seller.URL+"/prices").Expect(200, matched)
			agent.Pay(seller.URL+"/card", seller.Listing(s4.OnTask, "0.25")).Expect(403, "PURCHASE_PURPOSE_MISMATCH")
		})
	}
	seller.Sell("/other", s4.OnTask, "0.25")
	server.Agent(t, s4.Way{Port: "rewritten"}, s4.AgentToken).Get(seller.URL+"/prices", "X-Api-Key", "k").Expect(403, "SERVICE_CATEGORY_OUTSIDE_TASK")
	expectEqual(t, "payments", len(seller.Received()), len(sites))
}

func TestOperatorsOwnHeadersStand(t *testing.T) {
	lines := "header_up Host fixed.invalid\nheader_up X-Api-Key the-operators\nheader_up X-Forwarded-Proto https"
	r := oneWay(t, s4.Config{ReverseProxy: lines}, s4.Firewall)
	request := s4.NewRequest("GET", r.url, "", "X-Api-Key", "the-agents", "X_Api_Key", "the-agents")
	request.Host = "fixed.invalid"
	r.Do(request).Expect(402, "")
	got := r.lastRequest()
	expectEqual(t, "Host", got.Host, "fixed.invalid")
	expectText(t, fmt.Sprint(got.Header), "X-Api-Key:[the-operators]", "X-Forwarded-Proto:[https]")
	expectNoText(t, fmt.Sprint(got.Header), "the-agents")
}
