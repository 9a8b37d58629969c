package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/safe4-proxy/safe4/x402/x402test"
)

const (
	// The first purchases come at once, so that the console has something to show.
	firstRounds   = 2
	purchaseEvery = 3 * time.Second
)

// errand is something that an agent tries to buy now and then.
type errand struct{ agent, path, description, atomic string }

var errands = []errand{
	{"researcher", "/market-data", "Market data API subscription", "50000"},
	{"researcher", "/competitor-pricing", "Competitor pricing research", "20000"},
	{"researcher", "/gift-card", "Gift card", "250000"},
	{"researcher", "/premium", "Premium API Access", "100000"},
	{"planner", "/travel/flights", "Search flights to Lisbon", "30000"},
	{"planner", "/travel/weather", "Weather forecast for Lisbon", "10000"},
	{"planner", "/travel/hotel", "Hotel rooms in Lisbon", "1500000"},
	{"planner", "/market-data", "Market data API subscription", "50000"},
	{"support", "/parcel-tracking", "Parcel tracking", "10000"},
	{"support", "/game-credits", "Video game credits", "40000"},
}

// Serve plays the demo, and then keeps three agents at work until the context ends.
func Serve(ctx context.Context, out io.Writer) (err error) {
	// The example's addresses are the commands' defaults.
	s, err := setUp("127.0.0.1:8402", "127.0.0.1:8403", "127.0.0.1:8404")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.tearDown()) }()
	if err := s.perform(ctx, out); err != nil {
		return err
	}
	wallet := x402test.NewWallet()
	err = s.queueActions(ctx)
	for i := range firstRounds * len(errands) {
		err = errors.Join(err, s.run(ctx, wallet, errands[i%len(errands)]))
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out, `
Three agents now keep buying. Ctrl-C ends the demo, and deletes its data.

  Console          http://%[1]s
  Operator token   %[2]s
  API and MCP      http://%[3]s   (sells decisions at $0.01, for play money)

For the commands, such as safe4 approvals and safe4 spend:

  export SAFE4_CONSOLE_URL=http://%[1]s SAFE4_OPERATOR_TOKEN=%[2]s
`, s.console, s.token("operator"), s.api)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(purchaseEvery):
		}
		if err := s.run(ctx, wallet, errands[rand.N(len(errands))]); err != nil && ctx.Err() == nil { //nolint:gosec // it only varies the show
			return err
		}
	}
}

func (s *stage) run(ctx context.Context, wallet *x402test.Wallet, e errand) error {
	s.shop.List(e.path, x402test.Listing{Description: e.description, PayTo: s.payee, Amount: e.atomic})
	response, err := wallet.Buy(ctx, s.agent(e.agent), s.seller.URL+e.path)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// queueActions sends one action that is delivered, and one that waits for a human.
func (s *stage) queueActions(ctx context.Context) error {
	for path, body := range map[string]string{"/v1/tickets/4821/reply": `{"text":"Your parcel arrives today."}`, "/v1/refunds": `{"order":"4821","amount":"42.00"}`} {
		response, err := s.call(ctx, "support", http.MethodPost, s.api+"/v1/actions", fmt.Sprintf(`{"url":%q,"body":%s}`, s.seller.URL+path, body))
		if err != nil {
			return err
		}
		if err := response.Body.Close(); err != nil || response.StatusCode >= http.StatusMultipleChoices {
			return errors.Join(err, fmt.Errorf("an action was answered with %s", response.Status))
		}
	}
	return nil
}
