package harness

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

// Agent is the one agent in every configuration.
const Agent = "researcher"

const operatorToken = "token-of-the-operator" //nolint:gosec // It guards only a test's own server.

// Config says how one safe4 differs from the others.
type Config struct {
	// Seller is the origin that the routes lead to. All that it sells is in the category market-data.
	Seller string
	// Options are more lines for the safe4 block.
	Options string
	// Sites follows the standard sites.
	Sites string
}

const caddyfileFormat = `{
	admin off
	safe4 {
		data %[1]q
		model off
		operator ops ` + operatorToken + `
		allow_private 127.0.0.0/8
		service %[2]s {
			category market-data
		}
		agent %[3]s {
			task q4-deck {
				text "Research competitor pricing for the Q4 strategy deck"
				budget 5
				categories market-data research
			}
		}
		%[4]s
	}
}

:%[5]d {
	bind 127.0.0.1
	safe4_egress
}

:%[6]d {
	bind 127.0.0.1
	safe4_firewall %[3]s
	reverse_proxy https://%[2]s {
		header_up Host {upstream_hostport}
	}
}

:%[7]d {
	bind 127.0.0.1
	safe4_console
}
`

func (c Config) caddyfile(dataDir string, egressPort, firewallPort, consolePort int) string {
	sellerHost := strings.TrimPrefix(c.Seller, "https://")
	return fmt.Sprintf(caddyfileFormat, dataDir, sellerHost, Agent, c.Options, egressPort, firewallPort, consolePort) + c.Sites
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(t *testing.T, count int) []int {
	t.Helper()
	ports := make([]int, count)
	for i := range ports {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		check(t, err)
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}
