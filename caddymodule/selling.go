package caddymodule

import "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

// Selling holds the settings of safe4_api.
type Selling struct{}

func (*Selling) options(*caddyfile.Dispenser) options { return nil }
func (*Selling) provision(*App) error                 { return nil }
func (*Selling) start(*App) error                     { return nil }
