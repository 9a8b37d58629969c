package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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
