package interop

import (
	"io"
	"net/http"
	"testing"

	x402 "github.com/x402-foundation/x402/go/v2"
	x402http "github.com/x402-foundation/x402/go/v2/http"
	exact "github.com/x402-foundation/x402/go/v2/mechanisms/evm/exact/client"
	signers "github.com/x402-foundation/x402/go/v2/signers/evm"

	"github.com/safe4-proxy/safe4/interop/harness"
)

// No signature covers the URL, so a payment made for market data is just as good for the gift card.
// The other tests' buyers are refused before they sign; this one has signed already.
func TestPaymentDivertedToGiftCardStaysIn(t *testing.T) {
	m := newMarket(t)
	safe4 := harness.StartSafe4(t, m.Peers, harness.Config{Seller: m.Seller})
	signer, err := signers.NewClientSignerFromPrivateKey(m.wallet.Key)
	must(t, err)
	wallet := x402.Newx402Client().Register("eip155:*", exact.NewExactEvmScheme(signer, nil))
	client := x402http.WrapClient(&http.Client{Transport: divertPayments{to: giftCard}}, x402http.NewClient(wallet))

	response, err := client.Get(safe4.Firewall(t).Origin + marketData)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	if reason := response.Header.Get("Safe4-Reason"); response.StatusCode != http.StatusForbidden || reason != purposeMismatch {
		t.Errorf("got %s with %q, want 403 with %s\n%s", response.Status, reason, purposeMismatch, body)
	}
	m.wantPaid(t, harness.BaseSepolia)
}

// divertPayments sends each request that carries a payment to another path.
type divertPayments struct{ to string }

func (d divertPayments) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Payment-Signature") != "" {
		request = request.Clone(request.Context())
		request.URL.Path = d.to
	}
	return http.DefaultTransport.RoundTrip(request)
}
