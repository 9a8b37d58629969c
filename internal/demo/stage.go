package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/embedded"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

const taskText = "Research competitor pricing for the Q4 strategy deck"

// policy is the demo's Caddyfile. Words in capitals are filled in for each run.
const policy = `{
	safe4 {
		model off
		allow_private 127.0.0.1
		operator demo TOKEN-operator

		service SELLER {
			category market-data
		}
		service SELLER/travel {
			category travel
		}
		service SELLER/v1 {
			approve POST /v1/refunds*
		}

		agent researcher {
			token TOKEN-researcher
			limits {
				per_payment 0.50
			}
			task q4-deck {
				text "` + taskText + `"
				budget 5
				categories market-data research
				counterparties SELLER
			}
		}
		agent planner {
			token TOKEN-planner
			limits {
				per_payment 2
				approve_above 1
			}
			task lisbon-offsite {
				text "Search flights, hotel rooms and the weather forecast for the team offsite in Lisbon"
				budget 8
				categories travel
			}
		}
		agent support {
			token TOKEN-support
			mode observe
			task tickets {
				text "Answer support tickets, and check parcel tracking for customer orders"
				budget 3
			}
		}

		price 0.01 {
			accept base-sepolia PAYEE
			facilitator FACILITATOR
		}
	}
}`

// stage is a running firewall, with a seller behind it.
type stage struct {
	shop                *x402test.Shop
	payee               string
	seller, facilitator *httptest.Server
	// The addresses of the doors.
	egress, api, console string
	// secret is what the tokens of this run are made from.
	secret string
	data   string
	stop   func() error
}

// setUp listens on the wanted addresses, or on any that are free.
func setUp(wanted ...string) (*stage, error) {
	s := &stage{shop: new(x402test.Shop), payee: x402test.NewWallet().Address(), secret: config.NewToken()}
	addresses, err := embedded.FreeAddresses(3, wanted...)
	if err != nil {
		return nil, err
	}
	s.egress, s.api, s.console = addresses[0], addresses[1], addresses[2]
	if s.data, err = os.MkdirTemp("", "safe4-demo-"); err != nil {
		return nil, err
	}
	site := http.NewServeMux()
	site.Handle("/", s.shop)
	site.HandleFunc("/v1/", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"ok":true}`)) })
	s.seller, s.facilitator = httptest.NewServer(site), httptest.NewServer(new(x402test.Facilitator))

	blanks := []string{"SELLER", s.seller.Listener.Addr().String(), "PAYEE", s.payee, "FACILITATOR", s.facilitator.URL}
	for _, holder := range []string{"operator", "researcher", "planner", "support"} {
		blanks = append(blanks, "TOKEN-"+holder, s.token(holder))
	}
	written, err := embedded.Parse("demo", []byte(strings.NewReplacer(blanks...).Replace(policy)))
	if err == nil {
		written.App.Data = s.data
		s.stop, err = written.Start(
			embedded.Door{Handler: "safe4_egress", Listen: []string{s.egress}},
			embedded.Door{Handler: "safe4_api", Listen: []string{s.api}},
			embedded.Door{Handler: "safe4_console", Listen: []string{s.console}},
		)
	}
	if err != nil {
		return nil, errors.Join(err, s.tearDown())
	}
	return s, nil
}

// token gives each holder its own, none of which tells another.
func (s *stage) token(holder string) string {
	hash := config.HashToken(s.secret + holder)
	return fmt.Sprintf("s4_%x", hash[:16])
}

func (s *stage) agent(name string) *http.Client {
	proxy := &url.URL{Scheme: "http", User: url.UserPassword(name, s.token(name)), Host: s.egress}
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}}
}

// call sends a request to the API or the console, as the holder of a token.
func (s *stage) call(ctx context.Context, holder, method, target, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token(holder))
	request.Header.Set("Content-Type", "application/json")
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}

func (s *stage) tearDown() (err error) {
	if s.stop != nil {
		err = s.stop()
	}
	s.seller.Close()
	s.facilitator.Close()
	return errors.Join(err, os.RemoveAll(s.data))
}
