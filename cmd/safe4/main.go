// Command safe4 is Caddy with the payment firewall and its commands built in.
package main

import "github.com/safe4-proxy/safe4/internal/cli"

func main() { cli.Main() }
