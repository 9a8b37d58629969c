package x402test_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func TestBuyerAnswersSeller(t *testing.T) {
	reader, err := x402.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range []int{0, 1, 2} {
		wallet := x402test.NewWallet()
		listing := x402test.Listing{Version: version, Description: "Weather", PayTo: x402test.NewWallet().Address(), Amount: "10000"}
		answer := httptest.NewRecorder()
		x402test.WriteChallenge(answer, httptest.NewRequest(http.MethodGet, "/weather", nil), listing)
		challenge, err := x402.ReadChallenge(answer.Header(), answer.Body.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		name, value := wallet.Pay(listing)
		payment, err := x402.FindPayment(http.Header{name: {value}})
		if err != nil {
			t.Fatal(err)
		}
		terms, err := reader.Verify(t.Context(), payment, nil)
		if err != nil || terms.Payer != wallet.Address() || terms.Value().String() != "0.01" {
			t.Fatalf("version %d: terms %+v, error %v", version, terms, err)
		}
		if offer, err := challenge.Match(terms); err != nil || offer.Description != "Weather" {
			t.Errorf("version %d: offer %+v, error %v", version, offer, err)
		}
		x402test.WriteSettlement(answer, version)
		if settlement, ok := x402.ReadSettlement(answer.Header()); !ok || !settlement.Success {
			t.Errorf("version %d: settlement %+v", version, settlement)
		}
	}
}
