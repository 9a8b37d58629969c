package x402test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/safe4-proxy/safe4/x402"
)

// Shop is a seller that asks for payment at the paths it lists, takes any
// payment without checking it, and keeps each one that it receives.
type Shop struct {
	mu       sync.Mutex
	listings map[string][]Listing
	received []string
}

// List puts something up for sale at a path, with one or more ways to pay.
func (s *Shop) List(path string, offers ...Listing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listings == nil {
		s.listings = map[string][]Listing{}
	}
	s.listings[path] = offers
}

// Received returns every payment header value that has reached the shop.
func (s *Shop) Received() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

// Take keeps a request's payment, and reports whether it had one.
func (s *Shop) Take(r *http.Request) (paid bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, values := range r.Header {
		if x402.IsPaymentHeader(name) {
			s.received, paid = append(s.received, values...), true
		}
	}
	return paid
}

// Offers returns what is for sale at a path.
func (s *Shop) Offers(path string) []Listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listings[path]
}

func (s *Shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	offers, paid := s.Offers(r.URL.Path), s.Take(r)
	switch {
	case offers == nil:
		http.NotFound(w, r)
	case !paid:
		WriteChallenge(w, r, offers...)
	default:
		WriteSettlement(w, offers[0].Version)
		_, _ = io.WriteString(w, `{"delivered":true}`)
	}
}

// Buy does as an x402 client does: it asks, and answers a 402 by paying its first offer.
func (w *Wallet) Buy(ctx context.Context, client *http.Client, url string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil || response.StatusCode != http.StatusPaymentRequired {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	challenge, err := x402.ReadChallenge(response.Header, body)
	if err != nil {
		return nil, err
	} else if challenge == nil {
		return nil, fmt.Errorf("%s answered 402 with no x402 terms", url)
	}
	offer := challenge.Offers[0]
	request = request.Clone(ctx)
	request.Header.Set(w.Pay(Listing{Version: offer.Version, PayTo: offer.PayTo, Amount: offer.Amount, Network: offer.Network, Asset: offer.Asset}))
	return client.Do(request)
}
