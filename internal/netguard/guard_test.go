package netguard_test

import (
	"errors"
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/netguard"
)

// expectRule only asks the rule. Nothing is dialled.
func expectRule(t *testing.T, guard *netguard.Guard, allowed bool, targets ...string) {
	t.Helper()
	for _, target := range targets {
		err := guard.Check(netip.MustParseAddrPort(target))
		if _, refused := errors.AsType[*decision.Refusal](err); refused == allowed {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

func TestOnlyPublicAddressesByDefault(t *testing.T) {
	expectRule(t, new(netguard.Guard), true, "8.8.8.8:443", "8.8.8.8:8402", "[::ffff:8.8.8.8]:80", "[2606:4700::1]:443")
	expectRule(t, new(netguard.Guard), false, "127.0.0.1:80", "127.9.9.9:80", "0.0.0.0:80", "10.0.0.1:80", "172.16.0.1:80", "192.168.1.1:80",
		"169.254.169.254:80", "100.64.0.1:80", "224.0.0.1:80", "255.255.255.255:80", "[::1]:80", "[::]:80", "[fe80::1%eth0]:80", "[fd00::1]:80",
		"[::ffff:10.0.0.1]:80", "[64:ff9b::a00:1]:80", "[2002:a00:1::]:80")
}

func TestAllowPrivateNeverOpensTheOperatorsPorts(t *testing.T) {
	guard := &netguard.Guard{OperatorPorts: []uint16{8404}, IsLocal: func(address netip.Addr) bool { return address.String() == "10.20.0.5" }}
	for _, text := range []string{"10.20.3.4/16", "127.0.0.0/8", "::1", "0.0.0.0"} {
		prefix, err := netguard.ParsePrefix(text)
		if err != nil {
			t.Fatal(err)
		}
		guard.Private = append(guard.Private, prefix)
	}
	expectRule(t, guard, true, "10.20.0.5:80", "10.20.0.6:8404", "127.0.0.1:80", "[::1]:80", "8.8.8.8:8404")
	expectRule(t, guard, false, "10.21.0.1:80", "10.20.0.5:8404", "[::ffff:10.20.0.5]:8404", "127.0.0.2:8404", "[::1]:8404", "0.0.0.0:8404")
}

func TestEachHostHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"API.Example.com.": "api.example.com:443", "example.com:0443": "example.com:443", "example.com:": "example.com:443",
		"bücher.example:8443": "xn--bcher-kva.example:8443", "ｅxample.com": "example.com:443", "my_host": "my_host:443", "1password.x1": "1password.x1:443",
		"10.0.0.1": "10.0.0.1:443", "10.0.0.1:80": "10.0.0.1:80", "a.b.:80": "a.b:80", "::1:80": "[::1]:80", "[a.b]:80": "a.b:80", "[::FFFF:10.0.0.1]": "10.0.0.1:443", "[2001:DB8:0::1]:80": "[2001:db8::1]:80",
		"": "", ".": "", "a..b": "", "a b": "", "u@a": "", "a/b": "", "a:0": "", "a:65536": "", "a:b": "", "[fe80::1%eth0]": "",
		"127.1": "", "2130706433": "", "0x7f000001": "", "0X7F.0.0.1": "", "010.0.0.1": "", "１２７.1": "",
	} {
		if got, err := netguard.Authority(text, "https"); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v, want %q", text, got, err, want)
		}
	}
}

func TestHostMatchesItsOwnPattern(t *testing.T) {
	hosts := rapid.StringMatching(`([a-cA-Cü0_-]{1,3}\.?){1,3}(:[0-9]{1,5})?|\[[0-9a-fA-F]{0,2}::[0-9a-f]{1,2}\](:80)?`)
	rapid.Check(t, func(t *rapid.T) {
		text := hosts.Draw(t, "host")
		host, hostErr := netguard.Authority(text, "https")
		pattern, patternErr := netguard.ParsePattern("https://" + text + "/")
		if (hostErr == nil) != (patternErr == nil) {
			t.Fatalf("as a host: %v; as a pattern: %v", hostErr, patternErr)
		}
		if again, _ := netguard.Authority(host, "http"); hostErr == nil && (again != host || !decision.HostMatches(pattern, host)) {
			t.Fatalf("host %s, again %s, pattern %s", host, again, pattern)
		}
	})
}
