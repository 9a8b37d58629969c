package caddymodule

import "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

// Delivery holds the settings of actions and notifications.
type Delivery struct{}

func (*Delivery) options(*caddyfile.Dispenser) options { return nil }
func (*Delivery) provision(*App) error                 { return nil }
func (*Delivery) start(*App) error                     { return nil }
