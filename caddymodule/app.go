// Package caddymodule is all of safe4 that knows Caddy: the safe4 app, its
// handlers and their Caddyfile syntax. Importing it is all that xcaddy needs.
package caddymodule

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/proxy"
)

const appName = "safe4"

func init() { caddy.RegisterModule(new(App)) }

// App holds the policy, the store and the matcher that safe4's handlers share.
type App struct {
	config.Config
	Matching
	Storage
	Selling
	Chains
	Delivery
	Telemetry

	// Data is the folder for the store, the CA and keys. Default: safe4 in the
	// user's data directory.
	Data string `json:"data,omitempty"`
	// AllowTCPAdmin lets Caddy's admin API listen on TCP, where any local
	// process can use it to replace this policy.
	AllowTCPAdmin bool `json:"allow_tcp_admin,omitempty"`
	// Transient is for a command's own firewall, which leaves the settings that
	// `safe4 env` reads as they were.
	Transient bool `json:"transient,omitempty"`

	ctx    caddy.Context
	log    *slog.Logger
	dir    datadir.Dir
	policy *config.Policy
	guard  netguard.Guard
	doors  []door
	// consoleURL is where this machine reaches safe4_console, or "".
	consoleURL string
	secrets    []writtenSecret

	// started is closed when Start has ended, well or not. What follows it is
	// set by then.
	started   chan struct{}
	endStart  func()
	books     *datadir.Books
	firewall  *firewall.Firewall
	inspector *proxy.Inspector
	onCleanup []func() error
	running   bool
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
	return []part{&a.Matching, &a.Storage, &a.Telemetry, &a.Delivery, &a.Chains, &a.Selling}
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
	if err := a.checkAdmin(); err != nil {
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

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
