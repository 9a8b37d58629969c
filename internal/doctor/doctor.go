// Package doctor finds what keeps a deployment, or an agent's shell, from working safely.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/caddymodule"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/embedded"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/store/badger"
)

// checkTime bounds each check that waits for a peer.
const checkTime = 10 * time.Second

// Status is how a check came out.
type Status string

// The statuses. Only Fail makes the command fail.
const (
	OK   Status = "ok"
	Skip Status = "skip"
	Warn Status = "warn"
	Fail Status = "FAIL"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

type patient struct {
	config *embedded.Config
	dir    datadir.Dir
	// settings is what the server last wrote. hasRun is false if it never has.
	settings datadir.Settings
	hasRun   bool
	log      *slog.Logger
}

// Examine runs every check. The configuration may be the defaults.
func Examine(ctx context.Context, written *embedded.Config, log *slog.Logger) (findings []Finding, err error) {
	p := &patient{config: written, log: log}
	if p.dir, err = written.App.Dir(); err != nil {
		return nil, err
	}
	p.settings, err = p.dir.Settings()
	p.hasRun = err == nil
	return slices.Concat(p.checkProxy(ctx), checkClients(ctx), p.checkSecrets(), []Finding{p.checkModel(ctx), p.checkStore(ctx)}, p.checkRPCs(ctx), []Finding{p.checkAdmin()}), nil
}

const (
	giveConfig = "give --config, or --data with the folder of a safe4 that has run"
	// useOwnVariables is for a secret that an agent's shell is right not to have.
	useOwnVariables = "run doctor again where safe4's own variables are set"
)

// checkSecrets warns an agent's shell that was also the operator's.
func (p *patient) checkSecrets() []Finding {
	var held []string
	for _, name := range slices.Concat(p.settings.SecretVariables, []string{"SAFE4_OPERATOR_TOKEN"}) {
		if value := os.Getenv(name); value != "" && value != os.Getenv("SAFE4_TOKEN") && !slices.Contains(held, name) {
			held = append(held, name)
		}
	}
	if proxySetting() == "" || held == nil {
		return nil
	}
	return []Finding{{"secrets", Warn, "An agent in this shell would inherit the operator's " + strings.Join(held, ", ") + ".", "unset each here, or use `safe4 exec`"}}
}

func (p *patient) checkModel(ctx context.Context) Finding {
	matcher, model := p.settings.Matcher, p.settings.Model
	if !p.hasRun && p.config.Whole == nil {
		return Finding{"model", Skip, "Nothing says which model is in use.", giveConfig}
	} else if !p.hasRun {
		opened, err := p.config.App.OpenMatcher(ctx, p.log)
		if err != nil {
			return Finding{"model", Fail, err.Error(), "correct the model option, or run `safe4 model pull`"}
		}
		matcher, model = opened.Name(), p.config.App.Model
	}
	switch {
	case matcher != match.Words().Name():
		return Finding{"model", OK, "The matcher is " + matcher + ".", ""}
	case model == match.ModelOff:
		return Finding{"model", OK, "The model is off, so words alone decide, and more purchases go to a human.", ""}
	}
	return Finding{"model", Warn, "The model did not load, so words alone decide.", "run `safe4 model pull`, then restart safe4"}
}

func (p *patient) checkStore(ctx context.Context) Finding {
	if p.settings.Postgres && p.config.App.Store == nil {
		return Finding{"store", Skip, "The store is in PostgreSQL.", "give --config, with the database's variable set"}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	location, err := p.config.App.Location()
	var entries uint64
	if err == nil {
		entries, err = location.Check(ctx, p.log)
	}
	switch {
	case errors.Is(err, config.ErrEmptySecret):
		return Finding{"store", Skip, err.Error(), useOwnVariables}
	case errors.Is(err, badger.ErrInUse):
		return Finding{"store", OK, fmt.Sprintf("A running safe4 holds the store in %s, and the disk has room.", p.dir), ""}
	case errors.Is(err, datadir.ErrNoStore):
		return Finding{"store", Warn, fmt.Sprintf("There is no store in %s yet.", p.dir), "start safe4, or name its folder with --data"}
	case err != nil:
		return Finding{"store", Fail, err.Error(), "free some disk space, reach the database, or run `safe4 restore`, as the cause demands"}
	}
	return Finding{"store", OK, fmt.Sprintf("The store opens, with %d entries, and agrees with its last checkpoint.", entries), ""}
}

func (p *patient) checkRPCs(ctx context.Context) (findings []Finding) {
	nodes, err := p.config.App.Nodes()
	switch {
	case p.config.Whole == nil:
		return []Finding{{"rpc", Skip, "Only the configuration names the RPCs.", "give --config"}}
	case errors.Is(err, config.ErrEmptySecret):
		return []Finding{{"rpc", Skip, err.Error(), useOwnVariables}}
	case err != nil:
		return []Finding{{"rpc", Fail, err.Error(), "correct the rpc option"}}
	case len(nodes) == 0:
		return []Finding{{"rpc", Skip, "There is none, so unused payments stay counted, and smart wallets are refused.", ""}}
	}
	for _, node := range nodes {
		ctx, cancel := context.WithTimeout(ctx, checkTime)
		if err := node.Check(ctx); err != nil {
			findings = append(findings, Finding{"rpc", Fail, fmt.Sprintf("%s: %v", node.Network, err), "point this rpc option at a working node of that network"})
		} else {
			findings = append(findings, Finding{"rpc", OK, fmt.Sprintf("%s answers, with finalized blocks.", node.Network), ""})
		}
		cancel()
	}
	return findings
}

func (p *patient) checkAdmin() Finding {
	exposed := p.settings.TCPAdmin
	if p.config.Whole != nil {
		configured, _ := caddymodule.TCPAdmin(p.config.Whole.Admin) // an address that does not parse never listens
		exposed = slices.Compact(slices.Concat(exposed, configured))
	} else if !p.hasRun {
		return Finding{"admin", Skip, "Nothing says where Caddy's admin API listens.", giveConfig}
	}
	if len(exposed) > 0 {
		return Finding{"admin", Fail, "Caddy's admin API is exposed on TCP at " + strings.Join(exposed, ", ") + ", where an agent can replace the policy.",
			"remove the admin and allow_tcp_admin options to get a private unix socket, or set `admin off`"}
	}
	return Finding{"admin", OK, "Caddy's admin API is off, or on a unix socket.", ""}
}
