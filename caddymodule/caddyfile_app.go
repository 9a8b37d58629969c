package caddymodule

import (
	"cmp"
	"maps"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/netguard"
)

func init() { httpcaddyfile.RegisterGlobalOption(appName, parseApp) }

// parseApp reads the safe4 global option. docs/configuration.md has its syntax.
func parseApp(d *caddyfile.Dispenser, earlier any) (any, error) {
	d.Next()
	if earlier != nil {
		return nil, d.Err("there are two safe4 blocks: merge them")
	} else if d.CountRemainingArgs() > 0 {
		return nil, d.Err("write this line as: safe4 { … }")
	}
	app := new(App)
	if err := app.options(d).parse(d, appName); err != nil {
		return nil, err
	}
	// What does not depend on the server's secrets can be checked already.
	if _, err := app.Compile(nil); err != nil {
		return nil, err
	}
	return httpcaddyfile.App{Name: appName, Value: caddyconfig.JSON(app, nil)}, nil
}

func (a *App) options(d *caddyfile.Dispenser) options {
	known := options{
		"data":            word("FOLDER", &a.Data),
		"networks":        list("NETWORK", &a.Networks, config.ParseNetwork),
		"max_validity":    duration(&a.MaxValidity),
		"approval_wait":   optionalDuration(&a.ApprovalWait),
		"approval_expiry": duration(&a.ApprovalExpiry),
		"allow_private":   list("RANGE", &a.AllowPrivate, netguard.ParsePrefix),
		"allow_tcp_admin": flag(&a.AllowTCPAdmin),
		"limits":          block("", func([]string) error { return capOptions(&a.Limits).parse(d, "limits") }),
		"operator": {usage: "NAME TOKEN", least: 2, most: 2, repeats: true, parse: func(args []string) error {
			a.Operators = append(a.Operators, config.Operator{Name: args[0], Token: args[1], Source: sourceOf(d)})
			return nil
		}},
		"asset":   blocks(d, "NETWORK ADDRESS", &a.Assets, parseAsset),
		"service": blocks(d, "HOST[:PORT][/PATH]", &a.Services, parseService),
		"agent":   blocks(d, "NAME", &a.Agents, parseAgent),
	}
	for _, part := range a.parts() {
		maps.Copy(known, part.options(d))
	}
	return known
}

func parseAsset(d *caddyfile.Dispenser, args []string) (config.Asset, error) {
	asset := config.Asset{Network: args[0], Address: args[1], Source: sourceOf(d)}
	err := options{
		"decimals": whole(func(decimals uint8) { asset.Decimals = &decimals }),
		"usd":      money(&asset.USD),
		"eip712": {usage: `"NAME" VERSION`, least: 2, most: 2, parse: func(args []string) error {
			asset.Name, asset.Version = args[0], args[1]
			return nil
		}},
	}.parse(d, "asset")
	return asset, err
}

func parseService(d *caddyfile.Dispenser, args []string) (config.Service, error) {
	service := config.Service{Match: args[0], Source: sourceOf(d)}
	err := options{
		"category":    checkedWord("NAME", &service.Category, config.ParseCategory),
		"description": sentence(&service.Description),
		"pay_to":      list("any|ADDRESS", &service.PayTo, config.ParsePayee),
		"header":      header(&service.Headers),
		"agents":      list("AGENT", &service.Agents, func(name string) (string, error) { return name, config.CheckName(name) }),
		"allow":       route(&service.Allow),
		"approve":     route(&service.Approve),
		"idempotent":  flag(&service.Idempotent),
		"rails":       list("RAIL", &service.Rails, config.ParseRail),
	}.parse(d, "service")
	return service, err
}

func route(into *[]config.Route) option {
	return option{usage: "METHOD /PATH", least: 2, most: 2, repeats: true, parse: func(args []string) error {
		route := config.Route{Method: args[0], Path: args[1]}
		*into = append(*into, route)
		return route.Check()
	}}
}

func parseAgent(d *caddyfile.Dispenser, args []string) (config.Agent, error) {
	agent := config.Agent{Name: args[0], Source: sourceOf(d)}
	limits := capOptions(&agent.Limits.Caps)
	limits["approve_above"] = money(&agent.Limits.ApproveAbove)
	limits["repeats"] = whole(func(repeats uint16) { agent.Limits.Repeats = repeats })
	limits["rate"] = phrase("PAYMENTS/PERIOD", func(text string) error { return agent.Limits.Rate.UnmarshalText([]byte(text)) })
	err := options{
		"token": {usage: "TOKEN", least: 1, most: 1, parse: func(args []string) error {
			agent.Token = &args[0]
			return nil
		}},
		"mode":   choice(&agent.Mode, config.AgentModes),
		"limits": block("", func([]string) error { return limits.parse(d, "limits") }),
		"task": block("ID", func(args []string) (err error) {
			agent.Task, err = parseTask(d, args[0])
			return err
		}),
	}.parse(d, "agent")
	return agent, err
}

func parseTask(d *caddyfile.Dispenser, id string) (*config.Task, error) {
	task := &config.Task{ID: id}
	err := options{
		"text":           sentence(&task.Text),
		"budget":         money(&task.Budget),
		"categories":     list("CATEGORY", &task.Categories, config.ParseCategory),
		"counterparties": list("HOST|ADDRESS", &task.Counterparties, config.ParseCounterparty),
		"match":          choice(&task.Match, config.MatchModes),
	}.parse(d, "task")
	_, invalid := task.Compile()
	return task, cmp.Or(err, invalid)
}
