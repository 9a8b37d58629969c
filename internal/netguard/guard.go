package netguard

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"code.dny.dev/ssrf"

	"github.com/safe4-proxy/safe4/decision"
)

const dialTimeout = 10 * time.Second

var publicOnly = ssrf.New(ssrf.WithAnyPort())

// Guard says which addresses an agent may reach. The zero value admits public
// addresses only.
type Guard struct {
	// Private holds the other ranges that the operator has opened.
	Private []netip.Prefix
	// OperatorPorts are this machine's ports that no agent may reach, whatever
	// Private says: the console and Caddy's admin API.
	OperatorPorts []uint16
	// Replicated is set when other machines in Private may have those ports too.
	Replicated bool
	// IsLocal reports whether an address is this machine's. Nil asks the system.
	IsLocal func(netip.Addr) bool
}

// ParsePrefix reads a CIDR range or one address.
func ParsePrefix(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("%q is not an address range: write it as 10.20.0.0/16, or 127.0.0.1 for this machine", text)
	}
	return prefix.Masked(), nil
}

// Check returns a *decision.Refusal for an address that may not be dialled.
func (g *Guard) Check(target netip.AddrPort) error {
	address := target.Addr().Unmap().WithZone("")
	// Closing the web's own ports would close every private seller.
	replica := g.Replicated && g.Opens(address) && target.Port() != 80 && target.Port() != 443
	if slices.Contains(g.OperatorPorts, target.Port()) && (replica || g.isLocal(address)) {
		return decision.Refuse(decision.DestinationNotAllowed, "%s belongs to safe4 itself, and is never a destination.", target)
	}
	if g.Opens(address) {
		return nil
	}
	network := "tcp6"
	if address.Is4() {
		network = "tcp4"
	}
	if publicOnly.Safe(network, netip.AddrPortFrom(address, target.Port()).String(), nil) != nil {
		return decision.Refuse(decision.DestinationNotAllowed, "%s is not a public address. An operator can open it with allow_private.", address)
	}
	return nil
}

// Opens reports whether the operator has opened a range with this address.
func (g *Guard) Opens(address netip.Addr) bool {
	return slices.ContainsFunc(g.Private, func(open netip.Prefix) bool { return open.Contains(address) })
}

func (g *Guard) isLocal(address netip.Addr) bool {
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	} else if g.IsLocal != nil {
		return g.IsLocal(address)
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(other net.Addr) bool {
		return strings.HasPrefix(other.String(), address.String()+"/")
	})
}

// DialContext connects to a host. The check is on the very address that the
// socket is about to connect to, so a name cannot change between the two.
func (g *Guard) DialContext(ctx context.Context, network, hostPort string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return g.Check(target)
	}}
	return dialer.DialContext(ctx, network, hostPort)
}

// CheckName checks a host that another proxy will dial. A name that does not
// resolve here is left to that proxy.
func (g *Guard) CheckName(ctx context.Context, hostPort string) error {
	host, port, _ := net.SplitHostPort(hostPort)
	addresses, _ := net.DefaultResolver.LookupHost(ctx, host)
	for _, address := range addresses {
		target, err := netip.ParseAddrPort(net.JoinHostPort(address, port))
		if err == nil {
			err = g.Check(target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
