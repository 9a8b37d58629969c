package bench_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

const (
	// Each connection has an agent, a task and a wallet of its own.
	agents = 64
	// Each seller has this many things for sale, at prices of their own.
	wares = 16
)

// subjects gives each seller something to sell.
var subjects = []string{
	"competitor pricing", "weather forecasts", "flight delays", "patent filings", "shipping rates", "job postings",
	"property listings", "court rulings", "clinical trials", "stock quotes", "satellite images", "customer reviews",
	"energy prices", "crop yields", "import tariffs", "domain ownership",
}

var (
	teams   = strings.Fields("finance legal sales growth risk design support platform")
	results = []string{"strategy deck", "board memo", "weekly digest", "budget review", "launch plan", "annual report", "vendor audit", "press brief"}
)

// market is the sellers and the agents that buy from them.
type market struct {
	traffic
	sellers []*seller
	wallets []*x402test.Wallet
}

type seller struct {
	*httptest.Server
	subject  string
	listings []x402test.Listing
}

func newMarket(t testing.TB, traffic traffic) *market {
	m := &market{traffic: traffic}
	prices := rand.New(rand.NewPCG(1, 2)) // the same market in every run
	for _, subject := range subjects {
		s := &seller{subject: subject}
		payTo := x402test.NewWallet().Address()
		for range wares {
			listing := x402test.Listing{Description: "Research on " + subject, PayTo: payTo, Amount: strconv.Itoa(100 + prices.IntN(9900)), TimeoutSeconds: 3600}
			s.listings = append(s.listings, listing.By(traffic.scheme()))
		}
		s.Server = httptest.NewUnstartedServer(s.sell(traffic))
		t.Cleanup(s.Close)
		if traffic.tls {
			s.StartTLS()
		} else {
			s.Start()
		}
		m.sellers = append(m.sellers, s)
	}
	for range agents {
		m.wallets = append(m.wallets, x402test.NewWallet())
	}
	return m
}

func (m *market) sellerOf(agent int) *seller { return m.sellers[agent%len(m.sellers)] }

func (s *seller) host() string     { return s.Listener.Addr().String() }
func (s *seller) category() string { return strings.ReplaceAll(s.subject, " ", "-") }

func agentName(agent int) string { return fmt.Sprint("agent", agent) }

// taskText is different for every number, and is served by the seller of the agent with that number.
func (m *market) taskText(number int) string {
	return fmt.Sprintf("Research %s for the %s team's %s, number %d", m.sellerOf(number).subject, teams[number%7], results[number/8%8], number)
}

// policy is the lines of the safe4 block.
func (m *market) policy() string {
	var lines strings.Builder
	lines.WriteString(*global + "\n" + s4.Block("limits", "daily 100000000"))
	for _, s := range m.sellers {
		lines.WriteString(s4.Block("service "+s.host(), "category "+s.category()))
	}
	for agent := range agents {
		s, name := m.sellerOf(agent), agentName(agent)
		task := s4.Block("task task-of-"+name, "text "+strconv.Quote(m.taskText(agent)), "budget 1000000", "categories "+s.category(), "counterparties "+s.host())
		lines.WriteString(s4.Block("agent "+name, "token "+s4.TokenOf(name), s4.Block("limits", "daily 1000000", "rate 10000000/1m"), task))
	}
	return lines.String()
}

// receipts holds more settlement headers than one commit can, each with a transaction of its own.
var receipts = func() (headers [][]string) {
	for range 4096 {
		settled := httptest.NewRecorder()
		x402test.WriteSettlement(settled, 2)
		headers = append(headers, settled.Header()["Payment-Response"])
	}
	return headers
}()

var sold atomic.Int64

// sell keeps nothing and checks nothing, so that the seller costs little.
func (s *seller) sell(traffic traffic) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if traffic.paid && r.Header["Payment-Signature"] == nil {
			item, _ := strconv.Atoi(path.Base(r.URL.Path))
			x402test.WriteChallenge(w, r, s.listings[item%wares])
			return
		} else if traffic.paid {
			w.Header()["Payment-Response"] = receipts[sold.Add(1)%int64(len(receipts))]
		}
		_, _ = io.Copy(io.Discard, r.Body)
		if !traffic.events {
			_, _ = io.WriteString(w, `{"delivered":true}`)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for range 20 {
			_, _ = io.WriteString(w, "data: {\"delta\":\"a few more words\"}\n\n")
			_ = http.NewResponseController(w).Flush()
		}
	}
}

// chat is 100 KB of what agents post most: a conversation, with escapes in it.
var chat = `{"model":"m","messages":[` +
	strings.Repeat(`{"role":"user","content":"Compare the \"Pro\" plan's price with last year's.\nKeep it short, and cite a source."},`, 880) + `{}]}`

// call makes an agent's request for an item, with a payment of its own if the traffic is paid.
func (m *market) call(agent, item int) call {
	s := m.sellerOf(agent)
	if !m.asksFirst {
		item %= wares
	}
	c := call{method: http.MethodGet, path: fmt.Sprintf("/%s/%d", s.category(), item), asksFirst: m.asksFirst, token: s4.TokenOf(agentName(agent))}
	if m.upload {
		c.method, c.body, c.headers = http.MethodPost, chat, []string{"Content-Type", "application/json"}
	}
	if m.paid {
		name, value := m.wallets[agent].Pay(s.listings[item%wares])
		c.headers = []string{name, value}
	}
	return c
}
