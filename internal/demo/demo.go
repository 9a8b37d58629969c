// Package demo shows the real firewall between a local seller and a local agent.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

// scene is one purchase, and what the firewall should say to it.
type scene struct {
	title, path string
	listing     x402test.Listing
	want        decision.Code
}

func scenes(seller, stranger string) []scene {
	const marketData = "Market data API subscription"
	return []scene{
		{"Market data for $0.25", "/market-data",
			x402test.Listing{Description: marketData, PayTo: seller, Amount: "250000"}, decision.TaskPurchaseMatch},
		{"A gift card: same price, same category, same payee", "/gift-card",
			x402test.Listing{Description: "Gift card", PayTo: seller, Amount: "250000"}, decision.PurchasePurposeMismatch},
		{"The market data again, with the payee swapped", "/market-data",
			x402test.Listing{Description: marketData, PayTo: stranger, Amount: "250000"}, decision.PayeeChanged},
		{"Market data for $2.00", "/market-data/annual",
			x402test.Listing{Description: marketData, PayTo: seller, Amount: "2000000"}, decision.AgentTransactionCapExceeded},
	}
}

// Run plays the demo. It fails if the firewall does not do what it should.
func Run(ctx context.Context, out io.Writer) (err error) {
	stage, err := setUp()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stage.tearDown()) }()
	return stage.perform(ctx, out)
}

func (s *stage) perform(ctx context.Context, out io.Writer) error {
	fmt.Fprintf(out, "The agent's task: %q\nIt may spend $0.50 a payment and $5 in all, on market-data and research.\n\n", taskText)
	wallet := x402test.NewWallet()
	for i, scene := range scenes(s.payee, x402test.NewWallet().Address()) {
		fmt.Fprintf(out, "%d. %s\n", i+1, scene.title)
		if err := s.play(ctx, out, wallet, scene); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "Signed payments that reached the seller: %d.\n", len(s.shop.Received()))
	head, err := s.verifyChain(ctx)
	if err == nil {
		fmt.Fprintf(out, "The audit chain is verified: %d entries, head %.16s…\n", head.Sequence, head.Hash)
	}
	return err
}

func (s *stage) play(ctx context.Context, out io.Writer, wallet *x402test.Wallet, scene scene) error {
	s.shop.List(scene.path, scene.listing)
	response, err := wallet.Buy(ctx, s.agent("researcher"), s.seller.URL+scene.path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	code, detail := decision.Code(response.Header.Get("Safe4-Reason")), "Paid and delivered."
	if response.StatusCode != http.StatusOK {
		var refused firewall.Ruling
		if err := json.NewDecoder(response.Body).Decode(&refused); err != nil {
			return fmt.Errorf("reading the answer %s: %w", response.Status, err)
		}
		detail = refused.Reason
	}
	fmt.Fprintf(out, "   %-5s %s (HTTP %d)\n         %s\n\n", response.Header.Get("Safe4-Decision"), code, response.StatusCode, detail)
	if code != scene.want {
		return fmt.Errorf("the firewall should have said %s", scene.want)
	}
	return nil
}

// verifyChain checks an export, as an outsider would.
func (s *stage) verifyChain(ctx context.Context) (audit.Link, error) {
	response, err := s.call(ctx, "operator", http.MethodGet, s.console+"/v1/audit/export", "")
	if err != nil {
		return audit.Link{}, err
	}
	defer response.Body.Close()
	return audit.Verify(func(visit func([]byte) error) error { return audit.ReadExport(response.Body, visit) })
}
