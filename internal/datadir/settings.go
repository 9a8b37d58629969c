package datadir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
)

// Settings is what a server leaves in its data folder for `env`, `exec` and `doctor`.
type Settings struct {
	// Proxy is the URL of safe4_egress, or "" if there is none.
	Proxy string `json:"proxy,omitempty"`
	// ProxiesLoopback is set when allow_private opens this machine's addresses.
	ProxiesLoopback bool `json:"proxies_loopback,omitempty"`
	// Tokens holds each agent's token as it was configured, so a placeholder
	// stays a placeholder.
	Tokens map[string]string `json:"tokens,omitempty"`
	// CA is the certificate that agents trust, as PEM.
	CA string `json:"ca,omitempty"`
	// SecretVariables names the environment variables that hold the server's secrets.
	SecretVariables []string `json:"secret_variables,omitempty"`
	// Matcher is the one at work, and Model the one that was asked for.
	Matcher string `json:"matcher"`
	Model   string `json:"model,omitempty"`
	// Postgres is set when the store is not in this folder.
	Postgres bool `json:"postgres,omitempty"`
	// TCPAdmin lists where Caddy's admin API listens on TCP.
	TCPAdmin []string `json:"tcp_admin,omitempty"`
}

// Public is the settings without the tokens.
func (s Settings) Public() Settings {
	s.Tokens = nil
	return s
}

// SaveSettings writes the settings.
func (d Dir) SaveSettings(settings Settings) error {
	content, err := json.MarshalIndent(settings, "", "\t")
	if err != nil {
		return err
	}
	return d.Write(settingsFile, content, 0o600)
}

// Settings reads what the server last wrote.
func (d Dir) Settings() (settings Settings, err error) {
	content, err := os.ReadFile(d.Path(settingsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return settings, fmt.Errorf("safe4 has not run with the data folder %s: start it first, or name its folder with --data", d)
	} else if err != nil {
		return settings, err
	}
	err = json.Unmarshal(content, &settings)
	return settings, err
}

// Variable is one setting of an agent's environment.
type Variable struct{ Name, Value string }

// Environment returns what makes curl, Node, Python and Go use the firewall. It
// writes a bundle of certificates into the folder.
func (d Dir) Environment(settings Settings, agent, token string) ([]Variable, error) {
	variables := []Variable{{"SAFE4_TOKEN", token}}
	if settings.Proxy == "" {
		return variables, nil
	}
	proxy, err := url.Parse(settings.Proxy)
	if err != nil {
		return nil, err
	}
	proxy.User = url.UserPassword(agent, token)
	bundle, err := d.writeBundle([]byte(settings.CA))
	if err != nil {
		return nil, err
	}
	// It is always set: an inherited NO_PROXY would let payments round the firewall.
	direct := "localhost,127.0.0.1,::1"
	if settings.ProxiesLoopback {
		direct = ""
	}
	return append(variables, []Variable{
		{"HTTPS_PROXY", proxy.String()}, {"https_proxy", proxy.String()},
		{"HTTP_PROXY", proxy.String()}, {"http_proxy", proxy.String()},
		{"NO_PROXY", direct}, {"no_proxy", direct},
		{"NODE_USE_ENV_PROXY", "1"}, {"NODE_EXTRA_CA_CERTS", bundle},
		{"SSL_CERT_FILE", bundle}, {"REQUESTS_CA_BUNDLE", bundle}, {"CURL_CA_BUNDLE", bundle},
	}...), nil
}

// systemBundles are where systems keep their roots as one file.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// writeBundle joins safe4's CA to the system's roots, which hosts that are
// tunnelled still need.
func (d Dir) writeBundle(bundle []byte) (string, error) {
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...) {
		if roots, err := os.ReadFile(path); err == nil { //nolint:gosec // the user's own setting
			bundle = append(bundle, bytes.ReplaceAll(roots, bundle, nil)...)
			break
		}
	}
	return d.Path(bundleFile), d.Write(bundleFile, bundle, 0o644)
}
