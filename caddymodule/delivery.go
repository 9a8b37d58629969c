package caddymodule

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/store"
)

const approversOperators = "operators"

var approverChoices = []string{"agents", approversOperators}

// Delivery holds the settings of actions and notifications.
type Delivery struct {
	Actions Actions `json:"actions,omitzero"`
	// Notify is told of each new hold, and of budgets that run out. Default: nobody.
	Notify *Notify `json:"notify,omitempty"`

	settings action.Settings
	queue    *action.Queue
}

// Actions says how queued requests are delivered.
type Actions struct {
	// SigningSecret takes {env.NAME} and {file.PATH}. Default: no signature.
	SigningSecret string `json:"signing_secret,omitempty"`
	// Backoff is the first wait between attempts. It doubles. Default: 20s.
	Backoff config.Duration `json:"backoff,omitzero"`
	// Timeout bounds one attempt. A POST that outlasts it has an unknown outcome. Default: 30s.
	Timeout config.Duration `json:"timeout,omitzero"`
	// Approvers says who may release a hold that an agent asked for itself:
	// agents too, the default, or only operators.
	Approvers string `json:"approvers,omitempty"`
}

// Notify is a Slack-compatible webhook.
type Notify struct {
	// URL takes {env.NAME} and {file.PATH}.
	URL string `json:"url"`
	// Console is where humans reach safe4_console. Default: its address on this machine.
	Console string `json:"console_url,omitempty"`
}

func (d *Delivery) options(tokens *caddyfile.Dispenser) options {
	return options{
		"actions": block("", func([]string) error {
			return options{
				"signing_secret": word("SECRET", &d.Actions.SigningSecret),
				"backoff":        duration(&d.Actions.Backoff),
				"timeout":        duration(&d.Actions.Timeout),
				"approvers":      choice(&d.Actions.Approvers, approverChoices),
			}.parse(tokens, "actions")
		}),
		"notify": block("URL", func(args []string) error {
			d.Notify = &Notify{URL: args[0]}
			return options{"console_url": word("URL", &d.Notify.Console)}.parse(tokens, "notify")
		}),
	}
}

func (d *Delivery) provision(app *App) (err error) {
	approvers, err := config.Choose(d.Actions.Approvers, approverChoices)
	if err != nil {
		return fmt.Errorf("actions: approvers: %w", err)
	}
	// On a firewall's shared database, the operators may be another replica's.
	alone := app.Store == nil || app.Store.Account != ""
	d.settings = action.Settings{
		Backoff: time.Duration(d.Actions.Backoff), Timeout: time.Duration(d.Actions.Timeout),
		OperatorsOnly: approvers == approversOperators, NoOperators: alone && len(app.Operators) == 0,
	}
	if max(d.settings.Backoff, d.settings.Timeout) > action.MaxBackoff {
		return errors.New("actions: backoff and timeout may each be at most 1h")
	}
	if d.Actions.SigningSecret != "" {
		if d.settings.SigningSecret, err = app.expandSecret(d.Actions.SigningSecret); err != nil {
			return fmt.Errorf("actions: signing_secret: %w", err)
		}
	}
	via, err := d.provisionOutlets(app)
	if err == nil && d.Notify != nil {
		if d.settings.Webhook, err = d.Notify.webhook(app, via); err != nil {
			err = fmt.Errorf("notify: %w", err)
		}
	}
	return err
}

// provisionOutlets lets actions reach what an agent can reach through some
// safe4_egress, and by the same way. It returns the company's proxy, if any.
func (d *Delivery) provisionOutlets(app *App) (companyProxy *url.URL, err error) {
	var outlets action.Outlets
	for _, door := range app.doors {
		egress, is := door.(*Egress)
		if !is {
			continue
		}
		via, err := egress.parseUpstreamProxy()
		if err != nil {
			return nil, err
		}
		hosts := egress.AllowHosts
		if len(hosts) > 0 {
			hosts = slices.Concat(hosts, egress.Tunnel)
		}
		outlets, companyProxy = append(outlets, action.NewOutlet(&app.guard, hosts, via)), cmp.Or(companyProxy, via)
	}
	if outlets == nil {
		outlets = append(outlets, action.NewOutlet(&app.guard, nil, nil))
	}
	d.settings.Transport = outlets
	return companyProxy, nil
}

func (n *Notify) webhook(app *App, via *url.URL) (hook *action.Webhook, err error) {
	hook = &action.Webhook{Console: app.consoleURL}
	if hook.URL, err = app.expandSecret(n.URL); err != nil {
		return nil, err
	}
	target, valid := parseWebURL(hook.URL)
	if !valid {
		return nil, errors.New("it takes a whole URL, such as https://hooks.slack.com/services/T0/B0/KEY")
	}
	if n.Console != "" {
		if hook.Console, err = Expand(n.Console); err != nil {
			return nil, fmt.Errorf("console_url: %w", err)
		} else if _, valid := parseWebURL(hook.Console); !valid {
			return nil, errors.New("console_url takes a whole URL, such as https://safe4.example.com")
		}
	}
	// The operator chose this address, so no guard applies. The company's proxy leads only outside.
	if address, _ := netip.ParseAddr(target.Hostname()); address.IsLoopback() || address.IsPrivate() || target.Hostname() == "localhost" {
		via = nil
	}
	hook.Transport = &http.Transport{Proxy: http.ProxyURL(via), ForceAttemptHTTP2: true, IdleConnTimeout: time.Second}
	return hook, nil
}

// parseWebURL gives no error, since the parser's would quote a secret.
func parseWebURL(text string) (parsed *url.URL, valid bool) {
	parsed, err := url.Parse(text)
	return parsed, err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

type dispatcherKey struct{ *store.Store }

func (d *Delivery) start(app *App) error {
	dispatcher, err := share(app, dispatcherKey{app.books.Store}, func() (*action.Dispatcher, error) {
		return action.NewDispatcher(app.books.Store, app.log), nil
	})
	if err != nil {
		return err
	}
	d.queue = action.NewQueue(dispatcher, app.firewall, app.inspector, d.settings)
	app.workers = append(app.workers, d.queue.Run)
	return nil
}
