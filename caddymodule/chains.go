package caddymodule

import "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

// Chains holds the settings for reading blockchains.
type Chains struct{}

func (*Chains) options(*caddyfile.Dispenser) options { return nil }
func (*Chains) provision(*App) error                 { return nil }
func (*Chains) start(*App) error                     { return nil }
