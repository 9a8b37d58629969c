package caddymodule

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/match"
)

// Matching holds the settings of the task match.
type Matching struct {
	// Model is the matcher's model: a folder, a hub name, or off. Default: the
	// pinned hub model.
	Model string `json:"model,omitempty"`
	// Judge is asked when the matcher is unsure. Default: none.
	Judge *Judge `json:"judge,omitempty"`

	matching match.Config
}

// Judge is an OpenAI-compatible endpoint.
type Judge struct {
	URL   string `json:"url"`
	Model string `json:"model,omitempty"`
	// APIKey takes {env.NAME} and {file.PATH}.
	APIKey  string          `json:"api_key,omitempty"`
	Timeout config.Duration `json:"timeout,omitzero"`
}

func (m *Matching) options(d *caddyfile.Dispenser) options {
	return options{
		"model": word("FOLDER|HUB_NAME|off", &m.Model),
		"judge": block("URL", func(args []string) error {
			m.Judge = &Judge{URL: args[0]}
			return options{
				"model":   word("NAME", &m.Judge.Model),
				"api_key": word("KEY", &m.Judge.APIKey),
				"timeout": duration(&m.Judge.Timeout),
			}.parse(d, "judge")
		}),
	}
}

func (m *Matching) provision(a *App) (err error) {
	m.matching = match.Config{Progress: os.Stderr, Logger: a.log}
	if m.Model != "" {
		if m.matching.Model, err = Expand(m.Model); err != nil {
			return fmt.Errorf("model: %w", err)
		}
	}
	if m.Judge != nil {
		judge := &match.JudgeConfig{Model: m.Judge.Model, Timeout: time.Duration(m.Judge.Timeout)}
		if judge.URL, err = Expand(m.Judge.URL); err == nil && m.Judge.APIKey != "" {
			judge.APIKey, err = a.expandSecret(m.Judge.APIKey)
		}
		if err != nil {
			return fmt.Errorf("judge: %w", err)
		}
		m.matching.Judge = judge
	}
	return m.matching.Validate()
}

func (m *Matching) start(a *App) (err error) {
	a.firewall.Matcher, err = match.Open(a.ctx, m.matching)
	return err
}

// OpenMatcher loads the matcher without starting the app.
func (a *App) OpenMatcher(ctx context.Context, log *slog.Logger) (match.Matcher, error) {
	a.log = log
	if err := a.Matching.provision(a); err != nil {
		return nil, err
	}
	return match.Open(ctx, a.matching)
}
