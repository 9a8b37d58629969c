package datadir

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The hooks put the clients that ignore the proxy variables behind the firewall.
var (
	//go:embed hooks/fetch.cjs
	nodeHook []byte
	//go:embed hooks/sitecustomize.py
	pythonHook []byte
)

const (
	nodeVariable, nodeHookFile     = "NODE_OPTIONS", hooksFolder + "/fetch.cjs"
	pythonVariable, pythonHookFile = "PYTHONPATH", hooksFolder + "/sitecustomize.py"
)

// Variable is one setting of an agent's environment.
type Variable struct{ Name, Value string }

// Environment returns what makes curl, Node, Python and Go use the firewall. It
// writes the files that they name into the folder, and none holds a secret.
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
	// The agent may be another user. A data folder is there already, and stays closed.
	if err := os.MkdirAll(d.Path(hooksFolder), 0o755); err != nil { //nolint:gosec // see above
		return nil, err
	}
	bundle, err := d.writeBundle([]byte(settings.CA))
	if err != nil {
		return nil, err
	}
	hooked, err := d.writeHooks()
	if err != nil {
		return nil, err
	}
	// It is always set: an inherited NO_PROXY would let payments round the firewall.
	direct := "localhost,127.0.0.1,::1"
	if settings.ProxiesLoopback {
		direct = ""
	}
	return slices.Concat(variables, []Variable{
		{"HTTPS_PROXY", proxy.String()}, {"https_proxy", proxy.String()},
		{"HTTP_PROXY", proxy.String()}, {"http_proxy", proxy.String()},
		{"NO_PROXY", direct}, {"no_proxy", direct},
		{"NODE_USE_ENV_PROXY", "1"}, {"NODE_EXTRA_CA_CERTS", bundle},
		{"SSL_CERT_FILE", bundle}, {"REQUESTS_CA_BUNDLE", bundle}, {"CURL_CA_BUNDLE", bundle},
	}, hooked), nil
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

// writeHooks returns the variables that load the hooks, with what they held before.
func (d Dir) writeHooks() ([]Variable, error) {
	preload := `--require="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(d.Path(nodeHookFile)) + `"`
	others := slices.DeleteFunc(filepath.SplitList(os.Getenv(pythonVariable)), func(folder string) bool { return folder == d.Path(hooksFolder) })
	return []Variable{
		{nodeVariable, strings.TrimSpace(preload + " " + strings.TrimSpace(strings.ReplaceAll(os.Getenv(nodeVariable), preload, "")))},
		{pythonVariable, strings.Join(slices.Insert(others, 0, d.Path(hooksFolder)), string(filepath.ListSeparator))},
	}, errors.Join(d.Write(nodeHookFile, nodeHook, 0o644), d.Write(pythonHookFile, pythonHook, 0o644))
}

// Script is the folder's Environment for a shell to run. Node does not start
// with a hook that it cannot read, so such a shell gets a warning in its place.
func (d Dir) Script(variables []Variable) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	var script, hooks string
	for _, variable := range variables {
		if setting := variable.Name + "=" + quote(variable.Value); variable.Name == nodeVariable || variable.Name == pythonVariable {
			hooks += " " + setting
		} else {
			script += "export " + setting + "\n"
		}
	}
	if hooks == "" {
		return script
	}
	warning := fmt.Sprintf("safe4: this shell cannot read %s, so some clients will go round the firewall: add --files FOLDER", d.Path(hooksFolder))
	return fmt.Sprintf("[ -r %s ] && export%s || echo %s >&2;\n%s", quote(d.Path(nodeHookFile)), hooks, quote(warning), script)
}
