package demo

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"

	_ "github.com/safe4-proxy/safe4/caddymodule" // the firewall itself
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

const taskText = "Research competitor pricing for the Q4 strategy deck"

const caddyfile = `{
	admin off
	persist_config off
	storage file_system "%[1]s"
	log {
		level ERROR
	}
	safe4 {
		data "%[1]s"
		model off
		allow_private 127.0.0.1
		operator demo %[2]s
		service %[3]s {
			category market-data
		}
		agent researcher {
			token %[4]s
			limits {
				per_payment 0.50
			}
			task q4-deck {
				text "` + taskText + `"
				budget 5
				categories market-data research
				counterparties %[3]s
			}
		}
	}
}

:%[5]d {
	bind 127.0.0.1
	safe4_egress
}

:%[6]d {
	bind 127.0.0.1
	safe4_console
}
`

// stage is a running firewall, with a seller behind it and an agent before it.
type stage struct {
	shop          *x402test.Shop
	seller        *httptest.Server
	sellerURL     string
	agent         *http.Client
	consoleURL    string
	operatorToken string
	data          string
}

func setUp() (*stage, error) {
	s := &stage{shop: new(x402test.Shop), operatorToken: config.NewToken()}
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	if s.data, err = os.MkdirTemp("", "safe4-demo-"); err != nil {
		return nil, err
	}
	s.seller = httptest.NewServer(s.shop)
	s.sellerURL, s.consoleURL = s.seller.URL, fmt.Sprintf("http://127.0.0.1:%d", ports[1])
	agentToken := config.NewToken()
	proxy := &url.URL{Scheme: "http", User: url.UserPassword("researcher", agentToken), Host: fmt.Sprintf("127.0.0.1:%d", ports[0])}
	s.agent = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}

	text := fmt.Appendf(nil, caddyfile, s.data, s.operatorToken, s.seller.Listener.Addr(), agentToken, ports[0], ports[1])
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt(text, nil)
	if err == nil {
		err = caddy.Load(adapted, true)
	}
	if err != nil {
		return nil, errors.Join(err, s.tearDown())
	}
	return s, nil
}

func (s *stage) tearDown() error {
	s.seller.Close()
	return errors.Join(caddy.Stop(), os.RemoveAll(s.data))
}

func freePorts(count int) (ports []int, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
