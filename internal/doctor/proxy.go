package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/caddymodule"
)

const (
	// probeHost never resolves. safe4 makes its certificate before it would dial,
	// and the probe ends at the handshake.
	probeHost = "doctor.safe4.invalid"
	useEnv    = "run `eval \"$(safe4 env AGENT)\"` in the agent's shell"
)

// trustVariables are where Go and Python, Node, requests and curl look for roots.
var trustVariables = []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}

func proxySetting() string { return cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy")) }

// checkProxy opens a tunnel as an agent would, and holds the certificate that it
// is shown against each bundle that this shell names.
func (p *patient) checkProxy(ctx context.Context) []Finding {
	setting := proxySetting()
	inShell := setting != ""
	if !inShell && p.hasRun && p.settings.Proxy == "" {
		return []Finding{{"proxy", Skip, "The configuration has no safe4_egress, so agents need no proxy and no CA.", ""}}
	} else if !inShell && !p.hasRun {
		return []Finding{{"proxy", Fail, "HTTPS_PROXY is not set, and no safe4 has run with the data folder " + string(p.dir) + ".", "start safe4, then " + useEnv}}
	}
	proxy, err := url.Parse(cmp.Or(setting, p.settings.Proxy))
	if err != nil || proxy.Host == "" {
		return []Finding{{"proxy", Fail, "HTTPS_PROXY is not a URL.", useEnv}}
	} else if !inShell {
		proxy.User = p.someAgent()
	}
	chain, status, err := probe(ctx, proxy)
	found := Finding{"proxy", OK, "The proxy at " + proxy.Host + " answers, and takes the token.", ""}
	switch {
	case status == 0:
		return []Finding{{"proxy", Fail, fmt.Sprintf("Nothing answers at %s: %v", proxy.Host, err), "start safe4, and check that HTTPS_PROXY names its safe4_egress"}}
	case status == http.StatusProxyAuthRequired && proxy.User != nil:
		return []Finding{{"proxy", Fail, "The proxy at " + proxy.Host + " does not take the token.", useEnv}}
	case !inShell:
		return []Finding{
			{"proxy", Warn, "safe4 answers at " + proxy.Host + ", and this shell does not use it: HTTPS_PROXY is not set.", useEnv},
			{"CA trust", Skip, "This shell does not use the proxy.", useEnv},
		}
	case status == http.StatusForbidden:
		chain = p.ownRoot() // allow_hosts keeps the probe out
	case chain == nil:
		return []Finding{{"proxy", Fail, fmt.Sprintf("%s answered the tunnel with status %d, and not as safe4 does.", proxy.Host, status), useEnv}}
	case slices.Contains(strings.Split(os.Getenv("NO_PROXY")+","+os.Getenv("no_proxy"), ","), "*"):
		found = Finding{"proxy", Fail, "NO_PROXY is *, so clients go round the proxy.", useEnv}
	}
	return []Finding{found, checkTrust(chain)}
}

func (p *patient) someAgent() *url.Userinfo {
	for _, agent := range slices.Sorted(maps.Keys(p.settings.Tokens)) {
		if token, err := caddymodule.Expand(p.settings.Tokens[agent]); err == nil {
			return url.UserPassword(agent, token)
		}
	}
	return nil
}

func (p *patient) ownRoot() []*x509.Certificate {
	block, _ := pem.Decode([]byte(p.settings.CA))
	if block == nil {
		return nil
	}
	root, _ := x509.ParseCertificates(block.Bytes)
	return root
}

// probe returns the status of a CONNECT, or zero, and the certificates shown in the tunnel.
func probe(ctx context.Context, proxy *url.URL) (chain []*x509.Certificate, status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	seen := make(chan []*x509.Certificate, 1)
	answered := make(chan int, 1)
	transport := &http.Transport{
		Proxy: http.ProxyURL(proxy),
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			answered <- response.StatusCode
			return nil
		},
		TLSClientConfig: &tls.Config{
			InsecureSkipVerify: true, //nolint:gosec // checkTrust verifies the chain, and no request is sent
			VerifyConnection: func(state tls.ConnectionState) error {
				if state.ServerName != probeHost {
					return nil // the proxy's own TLS
				}
				seen <- state.PeerCertificates
				return errors.New("the probe has what it came for")
			},
		},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, "https://"+probeHost, nil)
	if err != nil {
		return nil, 0, err
	}
	_, err = transport.RoundTrip(request) //nolint:bodyclose // the handshake always fails
	if len(answered) > 0 {
		status = <-answered
	}
	if len(seen) > 0 {
		chain = <-seen
	}
	return chain, status, err
}

func checkTrust(chain []*x509.Certificate) Finding {
	if len(chain) == 0 {
		return Finding{"CA trust", Skip, "allow_hosts keeps the probe out, and the CA is not here.", "give --data"}
	}
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	var wanting []string
	for _, name := range trustVariables {
		roots := x509.NewCertPool()
		bundle, _ := os.ReadFile(os.Getenv(name)) //nolint:gosec // the user's own setting; one that cannot be read trusts nothing
		roots.AppendCertsFromPEM(bundle)
		if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
			wanting = append(wanting, name)
		}
	}
	if len(wanting) == 0 {
		return Finding{"CA trust", OK, "curl, Node, Python and Go are set to trust safe4's CA.", ""}
	}
	status := Warn
	if len(wanting) == len(trustVariables) {
		status = Fail
	}
	return Finding{"CA trust", status, "safe4's CA is not in the bundle of " + strings.Join(wanting, ", ") + ".", useEnv}
}
