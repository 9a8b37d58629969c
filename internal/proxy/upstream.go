package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/safe4-proxy/safe4/internal/netguard"
)

// IdleConnsPerHost is enough that a busy agent does not keep dialling.
const IdleConnsPerHost = 256

// ContinueTime is how long a seller has to turn down an upload that asks first.
const ContinueTime = time.Second

const (
	handshakeTime = 10 * time.Second
	// Behind another proxy, a name's addresses are checked once in nameCheckLife.
	nameCheckLife = time.Minute
	nameCheckTime = 2 * time.Second
	checkedNames  = 4096
)

// Upstream reaches the places that agents name, past the address guard.
type Upstream struct {
	*http.Transport
	guard *netguard.Guard
	// via is the company's proxy, or nil.
	via     *url.URL
	checked *lru.Cache[string, time.Time]
}

// NewUpstream makes a transport that checks certificates against the system's
// roots, leaves encodings alone, and obeys no proxy variable.
func NewUpstream(guard *netguard.Guard, via *url.URL) *Upstream {
	u := &Upstream{guard: guard, via: via, Transport: &http.Transport{
		DialContext:           guard.DialContext,
		ForceAttemptHTTP2:     true,
		DisableCompression:    true,
		MaxIdleConns:          16 * IdleConnsPerHost,
		MaxIdleConnsPerHost:   IdleConnsPerHost,
		IdleConnTimeout:       90 * time.Second,
		TLSHandshakeTimeout:   handshakeTime,
		ExpectContinueTimeout: ContinueTime,
		HTTP2:                 &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}}
	if via != nil {
		u.checked, _ = lru.New[string, time.Time](checkedNames) // fails only for a size below one
		// The operator chose that proxy, so it may be at any address.
		u.DialContext = (&net.Dialer{Timeout: handshakeTime}).DialContext
		u.Proxy = func(r *http.Request) (*url.URL, error) {
			host, err := netguard.Authority(r.URL.Host, r.URL.Scheme)
			if err != nil {
				return nil, err
			}
			return via, u.checkName(r.Context(), host)
		}
	}
	WriteInBulk(u.Transport)
	return u
}

// checkLiteral refuses early a host that is a forbidden address. A name is
// checked when it is dialled.
func (u *Upstream) checkLiteral(hostPort string) error {
	if target, err := netip.ParseAddrPort(hostPort); err == nil {
		return u.guard.Check(target)
	}
	return nil
}

func (u *Upstream) checkName(ctx context.Context, hostPort string) error {
	if at, found := u.checked.Get(hostPort); found && time.Since(at) < nameCheckLife {
		return nil
	}
	// An agent that hangs up must not cut the look-up short and have that remembered.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), nameCheckTime)
	defer cancel()
	err := u.guard.CheckName(ctx, hostPort)
	if err == nil {
		u.checked.Add(hostPort, time.Now())
	}
	return err
}

// dial opens a plain connection to a host.
func (u *Upstream) dial(ctx context.Context, hostPort string) (net.Conn, error) {
	if u.via == nil {
		return u.guard.DialContext(ctx, "tcp", hostPort)
	}
	if err := u.checkName(ctx, hostPort); err != nil {
		return nil, err
	}
	proxy, err := netguard.Authority(u.via.Host, u.via.Scheme)
	if err != nil {
		return nil, err
	}
	conn, err := u.DialContext(ctx, "tcp", proxy)
	if err != nil {
		return nil, err
	}
	if u.via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: u.via.Hostname(), MinVersion: tls.VersionTLS12})
	}
	if err := u.requestTunnel(conn, hostPort); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("upstream_proxy: %w", err)
	}
	return conn, nil
}

func (u *Upstream) requestTunnel(conn net.Conn, hostPort string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostPort}, Host: hostPort, Header: http.Header{}}
	if user := u.via.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	_ = conn.SetDeadline(time.Now().Add(handshakeTime))
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byteByByte{conn}), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return conn.SetDeadline(time.Time{})
}

// byteByByte keeps a buffered reader from taking bytes that follow a header.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(into []byte) (int, error) { return r.Reader.Read(into[:min(len(into), 1)]) }
