//go:build deploy

// These tests need tools that `.ci/run deploy` installs, hence the build tag.
package deploy_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func TestMain(m *testing.M) { safe4test.Main(m) }

// tool is a program to run in the repository's root.
func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.CommandContext(t.Context(), safe4test.NeedTool(t, name), args...)
	command.Dir = ".."
	return command
}

// output returns what a command that must succeed prints.
func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, printed, &stderr)
	}
	return string(printed)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	safe4test.Must(t, err)
	return string(content)
}

// host stands in for a container or a machine: its files are in the server's
// folder, and its ports are free ones on loopback.
type host struct{ *safe4test.Server }

func newHost(t *testing.T, env ...string) host {
	t.Helper()
	return host{safe4test.New(t, "", safe4test.WithEnv(env...))}
}

var portNames = map[string]string{"8401": "firewall", "8402": "egress", "8403": "api", "8404": "console"}

// configure moves a Caddyfile to this host, and lets it reach sellers on loopback.
func (h host) configure(caddyfile string) {
	moves := []string{
		"/etc/safe4", filepath.Join(h.Dir, "etc/safe4"),
		"safe4 {\n", "default_bind 127.0.0.1\nsafe4 {\nallow_private 127.0.0.1\n",
	}
	for port, name := range portNames {
		moves = append(moves, ":"+port, ":{{"+name+"}}")
	}
	h.Configure(strings.NewReplacer(moves...).Replace(caddyfile))
}

// move points a URL with one of the standard ports at this host.
func (h host) move(t *testing.T, address string) *url.URL {
	t.Helper()
	moved, err := url.Parse(address)
	safe4test.Must(t, err)
	moved.Host = h.Addr(portNames[moved.Port()])
	return moved
}

func (h host) wantHealthy(t *testing.T, probe string) {
	t.Helper()
	safe4test.Do(t, safe4test.Direct, safe4test.NewRequest(http.MethodGet, h.move(t, probe).String(), "")).Expect(http.StatusOK, "")
}

// buyer has only what a deployment hands to an agent.
type buyer struct{ client *http.Client }

func (h host) buyer(t *testing.T, proxy, certificate string) buyer {
	t.Helper()
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(certificate)) || strings.Contains(certificate, "PRIVATE KEY") {
		t.Fatalf("the agent should get a certificate alone, and gets %q", certificate)
	}
	transport := &http.Transport{Proxy: http.ProxyURL(h.move(t, proxy)), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return buyer{&http.Client{Transport: transport, Timeout: safe4test.Patience}}
}

func (b buyer) buy(t *testing.T, url string) safe4test.Answer {
	t.Helper()
	response, err := x402test.NewWallet().Buy(t.Context(), b.client, url) //nolint:bodyclose // Read does
	return safe4test.Read(t, response, err)
}

// wantMainJob spends 25 cents.
func (b buyer) wantMainJob(t *testing.T, seller *safe4test.Seller) {
	t.Helper()
	b.buy(t, seller.Sell("/prices", safe4test.OnTask, "0.25")).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")
	b.buy(t, seller.Sell("/gift", safe4test.OffTask, "0.25")).Expect(http.StatusForbidden, "PURCHASE_PURPOSE_MISMATCH")
	if paid, gifts := len(seller.Payments("/prices")), len(seller.Payments("/gift")); paid != 1 || gifts != 0 {
		t.Fatalf("the seller got %d payments for prices and %d for the gift card, want 1 and 0", paid, gifts)
	}
}
