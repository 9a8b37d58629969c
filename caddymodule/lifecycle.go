package caddymodule

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/reply"
)

// startWait is how long a request waits for the app. Caddy starts its apps in
// no order, so one can arrive before the store is open.
const startWait = 10 * time.Second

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
	a.firewall = &firewall.Firewall{Policy: a.policy, Store: a.books.Store, Log: a.log}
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
	if err := a.publish(&settings); err != nil {
		return err
	}
	a.startWorkers()
	a.running = true
	a.log.Info("firewall started", "data", string(a.dir), "agents", len(a.Agents), "matcher", settings.Matcher, "policy_hash", a.policy.Hash)
	return nil
}

// publish completes the settings that the console serves, and leaves them in the data folder.
func (a *App) publish(settings *datadir.Settings) error {
	settings.Matcher, settings.Model, settings.SecretVariables = a.firewall.Matcher.Name(), a.matching.Model, a.secretVariables()
	settings.Postgres = a.Store != nil
	settings.TCPAdmin, _ = TCPAdmin(wholeConfig(a.ctx).Admin) // Provision has checked it
	if settings.Proxy != "" {
		ca, err := os.ReadFile(a.dir.Path(datadir.CAFile))
		if err != nil {
			return err
		}
		settings.CA = string(ca)
	}
	if a.Transient {
		return nil
	}
	return a.dir.SaveSettings(*settings)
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
