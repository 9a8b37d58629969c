package netguard_test

import (
	"net/netip"
	"testing"

	"github.com/safe4-proxy/safe4/internal/netguard"
)

func TestAnotherReplicasOperatorPortsAreClosed(t *testing.T) {
	guard := netguard.Guard{
		Private: []netip.Prefix{netip.MustParsePrefix("10.20.0.0/16")}, OperatorPorts: []uint16{8404, 443},
		IsLocal: func(netip.Addr) bool { return false },
	}
	for _, guard.Replicated = range []bool{false, true} {
		for target, open := range map[string]bool{
			"10.20.0.7:8404": !guard.Replicated, "[::ffff:10.20.0.7]:8404": !guard.Replicated,
			"10.20.0.7:8080": true, "10.20.0.7:443": true, "93.184.216.34:8404": true,
		} {
			if err := guard.Check(netip.MustParseAddrPort(target)); (err == nil) != open {
				t.Errorf("with replicas %t, %s gave %v", guard.Replicated, target, err)
			}
		}
	}
}
