package caddymodule

import "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

// Telemetry holds the settings of metrics and reports.
type Telemetry struct{}

func (*Telemetry) options(*caddyfile.Dispenser) options { return nil }
func (*Telemetry) provision(*App) error                 { return nil }
func (*Telemetry) start(*App) error                     { return nil }
