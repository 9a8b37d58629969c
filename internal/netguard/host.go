// Package netguard names destinations, and decides which may be dialled.
package netguard

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

const maxHostLength = 253

// hostNames maps names as resolvers do, and admits the underscores of internal hosts.
var hostNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// Authority returns host:port in the one form that rules are matched against:
// lower case, ASCII, with no trailing dot, and always with a port.
func Authority(hostPort, scheme string) (string, error) {
	host, port, err := splitHost(hostPort)
	if err != nil {
		return "", err
	}
	if port == "" {
		port = DefaultPort(scheme)
	} else if len(hostPort) == len(host)+1+len(port) && strings.HasPrefix(hostPort, host) && !strings.Contains(host, ":") {
		return hostPort, nil // it is in that form already
	}
	return net.JoinHostPort(host, port), nil
}

// DefaultPort is the port that a URL of this scheme leaves out.
func DefaultPort(scheme string) string {
	if scheme == "https" {
		return "443"
	}
	return "80"
}

// ParsePattern reads host[:port] or *.domain[:port], for decision.HostMatches.
// A scheme in front and a slash behind, as in a pasted URL, are dropped.
func ParsePattern(text string) (string, error) {
	pattern, prefix, err := ParseService(text)
	if err == nil && prefix != "" {
		err = fmt.Errorf("%q has a path: give the host alone", text)
	}
	return pattern, err
}

// ParseService reads a host pattern with an optional path prefix.
func ParseService(text string) (pattern, prefix string, err error) {
	rest := text
	if _, afterScheme, found := strings.Cut(text, "://"); found {
		rest = afterScheme
	}
	rest, prefix, _ = strings.Cut(rest, "/")
	rest, wildcard := strings.CutPrefix(rest, "*.")
	pattern, port, err := splitHost(rest)
	if err != nil {
		return "", "", fmt.Errorf("%w: write it as api.example.com, api.example.com:8443 or *.example.com", err)
	}
	if wildcard {
		pattern = "*." + pattern
	}
	if strings.Contains(pattern, ":") {
		pattern = "[" + pattern + "]"
	}
	if port != "" {
		pattern += ":" + port
	}
	prefix, err = url.PathUnescape(strings.TrimSuffix(prefix, "*"))
	if err != nil || strings.ContainsAny(prefix, "*?#") {
		return "", "", fmt.Errorf("the path in %q must be a plain prefix, such as /v1/prices", text)
	}
	return pattern, strings.TrimSuffix(CleanPath(prefix), "/"), nil
}

// CleanPath folds together the spellings of a decoded path that common servers
// route alike, so that none of them slips past a rule.
func CleanPath(decoded string) string {
	decoded = strings.ToLower(strings.ReplaceAll(decoded, `\`, "/"))
	if strings.Contains(decoded, ";") {
		segments := strings.Split(decoded, "/")
		for i, segment := range segments {
			segments[i], _, _ = strings.Cut(segment, ";")
		}
		decoded = strings.Join(segments, "/")
	}
	if !strings.HasPrefix(decoded, "/") {
		decoded = "/" + decoded
	}
	return path.Clean(decoded)
}

func splitHost(hostPort string) (host, port string, err error) {
	parts := url.URL{Host: hostPort}
	host, port = strings.TrimSuffix(parts.Hostname(), "."), parts.Port()
	if port != "" {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return "", "", fmt.Errorf("%.80q has no valid port", hostPort)
		}
		port = strings.TrimLeft(port, "0")
	}
	if host, err = normalHost(host); err != nil {
		return "", "", fmt.Errorf("%.80q is not a host", hostPort)
	}
	return host, port, nil
}

func normalHost(host string) (string, error) {
	if isPlainName(host) && !endsInNumber(host) {
		return host, nil
	}
	if address, err := netip.ParseAddr(host); address.Is4() {
		return host, nil // the parser takes no other spelling
	} else if err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	host, err := hostNames.ToASCII(host)
	if err == nil && (!isPlainName(host) || endsInNumber(host)) {
		err = errors.New("bad host")
	}
	return host, err
}

// endsInNumber finds names such as 127.1 and 0x7f000001. Some resolvers read
// them as addresses, which rules for the usual spelling would then miss.
func endsInNumber(name string) bool {
	last, digits := name[strings.LastIndexByte(name, '.')+1:], "0123456789"
	if rest, hex := strings.CutPrefix(last, "0x"); hex {
		last, digits = rest, "0123456789abcdef"
	}
	return strings.Trim(last, digits) == ""
}

func isPlainName(host string) bool {
	for _, c := range []byte(host) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '.' && c != '-' && c != '_' {
			return false
		}
	}
	return host != "" && len(host) <= maxHostLength && host[0] != '.' && host[len(host)-1] != '.' && !strings.Contains(host, "..")
}
