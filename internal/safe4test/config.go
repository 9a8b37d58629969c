package safe4test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"strconv"
	"strings"
)

// The names in the standard configuration, and two descriptions to sell under.
const (
	AgentName     = "researcher"
	AgentToken    = "token-of-researcher"
	OperatorToken = "token-of-the-operator"
	TaskID        = "q4-deck"
	TaskText      = "Research competitor pricing for the Q4 strategy deck"
	OnTask        = "Competitor pricing research"
	OffTask       = "Gift card"
)

// Config is the standard Caddyfile plus some lines. It has one operator, one
// agent with one task and the default limits, loopback open, safe4_egress at
// {{egress}} and safe4_console at {{console}}.
type Config struct {
	// Seller, if set, is behind safe4_firewall at {{firewall}}.
	Seller *Seller
	// API adds safe4_api at {{api}}.
	API bool
	// Model replaces `off`.
	Model string
	// Each of these is lines for a block: Caddy's global options, safe4, the
	// agent, its limits, its task, safe4_egress, and the seller's reverse_proxy.
	Caddy, Safe4, Agent, Limits, Task, Egress, ReverseProxy string
	// Sites follows the standard sites.
	Sites string
}

func (c Config) String() string {
	if c.Seller != nil {
		c.Caddy += "\n" + Block("servers 127.0.0.1:{{firewall}}", "protocols h1 h2 h2c")
		c.Sites += "\n" + Site("firewall", "safe4_firewall", Block("reverse_proxy "+c.Seller.URL, c.ReverseProxy))
	}
	if c.API {
		c.Sites += "\n" + Site("api", "safe4_api")
	}
	safe4 := Block("safe4", "model "+cmp.Or(c.Model, "off"), "allow_private 127.0.0.1", "operator ops "+OperatorToken,
		AgentBlock(AgentName, c.Agent+"\n"+Block("limits", c.Limits), c.Task), c.Safe4)
	return Block("", c.Caddy, safe4) + Site("egress", Block("safe4_egress", c.Egress)) + Site("console", "safe4_console") + c.Sites
}

// AgentBlock is an agent with the standard task and the token TokenOf(name).
func AgentBlock(name, agentLines, taskLines string) string {
	return Block("agent "+name, "token "+TokenOf(name), agentLines, Block("task "+TaskID, `text "`+TaskText+`"`, taskLines))
}

// TokenOf is the token of an agent from AgentBlock.
func TokenOf(agent string) string { return "token-of-" + agent }

// Site is a site on loopback, at the port with this name.
func Site(port string, lines ...string) string {
	return Block(":{{"+port+"}}", append([]string{"bind 127.0.0.1"}, lines...)...)
}

// Block is a Caddyfile block.
func Block(head string, lines ...string) string {
	return strings.TrimSpace(head+" {") + "\n" + strings.Join(lines, "\n") + "\n}\n"
}

var (
	portPlaceholder = regexp.MustCompile(`\{\{[a-z0-9_]+\}\}`)
	safe4Opening    = regexp.MustCompile(`(?m)^\s*safe4 \{\r?\n`)
	modelLine       = regexp.MustCompile(`(?m)^\s*model\s`)
)

// fill gives each {{name}} its port, and keeps a model from being downloaded.
func (s *Server) fill(config string) string {
	if !modelLine.MatchString(config) {
		config = safe4Opening.ReplaceAllString(config, "${0}model off\n")
	}
	return portPlaceholder.ReplaceAllStringFunc(config, func(name string) string {
		return strconv.Itoa(s.Port(strings.Trim(name, "{}")))
	})
}

// Port is the port that {{name}} stands for. It stays the same across restarts.
func (s *Server) Port(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	// These lie below every system's ephemeral range, so no client takes one by chance.
	const lowest, count, tries = 12000, 20000, 1000
	for try := 0; s.ports[name] == 0; try++ {
		port := lowest + rand.IntN(count)
		// Caddy shares a TCP port without complaint. Holding its UDP twin keeps
		// every other test, in any process, from choosing it.
		claim, err := claimPort(port)
		if err == nil {
			s.ports[name], s.claims = port, append(s.claims, claim)
		} else if try == tries {
			s.t.Fatalf("no port is free: %v", err)
		}
	}
	return s.ports[name]
}

func claimPort(port int) (net.PacketConn, error) {
	address := fmt.Sprintf("127.0.0.1:%d", port)
	claim, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	probe, err := net.Listen("tcp", address)
	if err != nil {
		_ = claim.Close()
		return nil, err
	}
	return claim, probe.Close()
}

// Addr is the host:port of a named port.
func (s *Server) Addr(name string) string { return fmt.Sprintf("127.0.0.1:%d", s.Port(name)) }

// URL is the plain HTTP address of a named port.
func (s *Server) URL(name string) string { return "http://" + s.Addr(name) }
