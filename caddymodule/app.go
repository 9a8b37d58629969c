// Package caddymodule is all of safe4 that knows Caddy: the safe4 app, its
// handlers and their Caddyfile syntax. Importing it is all that xcaddy needs.
package caddymodule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/reply"
)

const appName = "safe4"

// startWait is how long a request waits for the app. Caddy starts its apps in
// no order, so one can arrive before the store is open.
const startWait = 10 * time.Second

func init() { caddy.RegisterModule(new(App)) }

// App holds the policy, the store and the matcher that safe4's handlers share.
type App struct {
	config.Config
	Storage
	Selling
	Chains
	Delivery
	Telemetry

	// Data is the folder for the store, the CA and keys. Default: safe4 in the
	// user's data directory.
	Data string `json:"data,omitempty"`
	// Model is the matcher's model: a folder, a hub name, or off. Default: the
	// pinned hub model.
	Model string `json:"model,omitempty"`
	// Judge is asked when the matcher is unsure. Default: none.
	Judge *Judge `json:"judge,omitempty"`
	// AllowTCPAdmin lets Caddy's admin API listen on TCP, where any local
	// process can use it to replace this policy.
	AllowTCPAdmin bool `json:"allow_tcp_admin,omitempty"`
	// Transient is for a command's own firewall, which leaves the settings that
	// `safe4 env` reads as they were.
	Transient bool `json:"transient,omitempty"`

	ctx      caddy.Context
	log      *slog.Logger
	dir      datadir.Dir
	policy   *config.Policy
	matching match.Config
	guard    netguard.Guard
	doors    []door
	// consoleURL is where this machine reaches safe4_console, or "".
	consoleURL string

	// started is closed when Start has ended, well or not. What follows it is
	// set by then.
	started    chan struct{}
	endStart   func()
	books      *datadir.Books
	firewall   *firewall.Firewall
	inspector  *proxy.Inspector
	onCleanup  []func() error
	hasLiteral bool
	secrets    []writtenSecret
	running    bool
	// workers run from a start that succeeds until their context ends.
	workers []func(context.Context)
}

// part is a feature with settings of its own. Its start comes after the
// firewall is made and before any request, so it may set the firewall's hooks.
type part interface {
	options(*caddyfile.Dispenser) options
	provision(*App) error
	start(*App) error
}

func (a *App) parts() []part {
	return []part{&a.Storage, &a.Telemetry, &a.Delivery, &a.Chains, &a.Selling}
}

// Judge is an OpenAI-compatible endpoint.
type Judge struct {
	URL   string `json:"url"`
	Model string `json:"model,omitempty"`
	// APIKey takes {env.NAME} and {file.PATH}.
	APIKey  string          `json:"api_key,omitempty"`
	Timeout config.Duration `json:"timeout,omitzero"`
}

// CaddyModule implements caddy.Module.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: appName, New: func() caddy.Module { return new(App) }}
}

// DefaultData is the data folder of a configuration that names none.
func DefaultData() string { return filepath.Join(filepath.Dir(caddy.AppDataDir()), appName) }

// Provision checks everything and opens nothing, so that `validate` works
// beside a running server.
func (a *App) Provision(ctx caddy.Context) (err error) {
	a.ctx, a.log, a.started = ctx, ctx.Slogger(), make(chan struct{})
	a.endStart = sync.OnceFunc(func() { close(a.started) })
	if a.dir, err = a.Dir(); err != nil {
		return err
	}
	if a.policy, err = a.Compile(a.expandSecret); err != nil {
		return err
	}
	a.guard.Private, a.guard.Replicated = a.policy.Private, a.Store != nil
	if err := cmp.Or(a.provisionMatcher(), a.checkAdmin()); err != nil {
		return err
	}
	if err := a.wireServers(); err != nil {
		return err
	}
	for _, part := range a.parts() {
		if err := part.provision(a); err != nil {
			return err
		}
	}
	a.keepSecretsOutOfAutosave()
	return nil
}

// Dir is the data folder.
func (a *App) Dir() (datadir.Dir, error) {
	data, err := Expand(cmp.Or(a.Data, DefaultData()))
	if err != nil {
		return "", fmt.Errorf("data: %w", err)
	}
	return datadir.At(data)
}

// OpenMatcher loads the matcher without starting the app.
func (a *App) OpenMatcher(ctx context.Context, log *slog.Logger) (match.Matcher, error) {
	a.log = log
	if err := a.provisionMatcher(); err != nil {
		return nil, err
	}
	return match.Open(ctx, a.matching)
}

// TCPAdmin lists the TCP addresses of Caddy's admin API.
func TCPAdmin(admin *caddy.AdminConfig) (listens []string, err error) {
	addresses, err := adminAddresses(admin)
	for _, address := range addresses {
		listens = append(listens, address.String())
	}
	return listens, err
}

func (a *App) provisionMatcher() (err error) {
	a.matching = match.Config{Progress: os.Stderr, Logger: a.log}
	if a.Model != "" {
		if a.matching.Model, err = Expand(a.Model); err != nil {
			return fmt.Errorf("model: %w", err)
		}
	}
	if a.Judge != nil {
		judge := &match.JudgeConfig{Model: a.Judge.Model, Timeout: time.Duration(a.Judge.Timeout)}
		if judge.URL, err = Expand(a.Judge.URL); err == nil && a.Judge.APIKey != "" {
			judge.APIKey, err = a.expandSecret(a.Judge.APIKey)
		}
		if err != nil {
			return fmt.Errorf("judge: %w", err)
		}
		a.matching.Judge = judge
	}
	return a.matching.Validate()
}

// Start opens the store, or joins the configuration before it in using it.
func (a *App) Start() (err error) {
	defer a.endStart()
	if a.books, err = a.openBooks(); err != nil {
		return err
	}
	settings := datadir.Settings{ProxiesLoopback: a.guard.Opens(netip.AddrFrom4([4]byte{127, 0, 0, 1}))}
	if settings.Tokens, err = a.issueTokens(); err != nil {
		return err
	}
	matcher, err := match.Open(a.ctx, a.matching)
	if err != nil {
		return err
	}
	a.firewall = &firewall.Firewall{Policy: a.policy, Store: a.books.Store, Matcher: matcher, Log: a.log}
	a.inspector, a.workers = proxy.NewInspector(a.firewall), append(a.workers, a.firewall.Run)
	for _, part := range a.parts() {
		if err := part.start(a); err != nil {
			return err
		}
	}
	for _, door := range a.doors {
		if err := door.start(a.inspector, &settings); err != nil {
			return err
		}
	}
	settings.Matcher, settings.Model, settings.SecretVariables = matcher.Name(), a.matching.Model, a.secretVariables()
	settings.Postgres = a.Store != nil
	settings.TCPAdmin, _ = TCPAdmin(wholeConfig(a.ctx).Admin) // Provision has checked it
	if settings.Proxy != "" {
		ca, err := os.ReadFile(a.dir.Path(datadir.CAFile))
		if err != nil {
			return err
		}
		settings.CA = string(ca)
	}
	if !a.Transient {
		if err := a.dir.SaveSettings(settings); err != nil {
			return err
		}
	}
	a.startWorkers()
	a.running = true
	a.log.Info("firewall started", "data", string(a.dir), "agents", len(a.Agents), "matcher", matcher.Name(), "policy_hash", a.policy.Hash)
	return nil
}

func (a *App) startWorkers() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, work := range a.workers {
		running.Go(func() { work(ctx) })
	}
	a.onCleanup = append(a.onCleanup, func() error {
		cancel()
		running.Wait()
		return nil
	})
}

// issueTokens gives a token to each agent that has none, and returns all
// tokens as they were written.
func (a *App) issueTokens() (map[string]string, error) {
	tokens := map[string]string{}
	for _, agent := range a.Agents {
		if agent.Token != nil {
			tokens[agent.Name] = *agent.Token
			continue
		}
		token, err := a.dir.Token(agent.Name)
		if err == nil {
			err = a.policy.Tokens.AddAgent(a.policy.Agents[agent.Name], token)
		}
		if err != nil {
			return nil, fmt.Errorf("agent %s: %w", agent.Name, err)
		}
		tokens[agent.Name] = token
	}
	return tokens, nil
}

// Stop does nothing: requests may still be under way until Cleanup.
func (*App) Stop() error { return nil }

// Cleanup lets go of all that Start took, in reverse. It copes with a start
// that failed, or never came.
func (a *App) Cleanup() (err error) {
	if a.endStart != nil {
		a.endStart()
	}
	for i := len(a.onCleanup) - 1; i >= 0; i-- {
		err = errors.Join(err, a.onCleanup[i]())
	}
	a.onCleanup = nil
	return err
}

// await holds a request until the app has started. If that fails it answers
// the request, and returns false.
func (a *App) await(w http.ResponseWriter) bool {
	if a == nil {
		reply.Fail(w, errors.New("this handler is nested where the safe4 app cannot find it"))
		return false
	}
	select {
	case <-a.started:
	default:
		select {
		case <-a.started:
		case <-time.After(startWait):
			reply.Fail(w, errors.New("it is still starting"))
			return false
		}
	}
	if !a.running {
		reply.Fail(w, errors.New("it failed to start"))
	}
	return a.running
}

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
