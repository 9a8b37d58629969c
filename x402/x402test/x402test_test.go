package x402test_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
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

func TestEveryWayGivesDistinctPaymentsThatMatchItsChallenge(t *testing.T) {
	reader, err := x402.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	wallet, seen := x402test.NewWallet(), map[string]bool{}
	for _, way := range slices.Repeat(x402test.Ways, 2) {
		listing := x402test.Listing{PayTo: x402test.NewWallet().Address(), Amount: "10000"}.By(way)
		answer := httptest.NewRecorder()
		x402test.WriteChallenge(answer, httptest.NewRequest(http.MethodGet, "/weather", nil), listing)
		challenge, challengeErr := x402.ReadChallenge(answer.Header(), nil)
		name, value := wallet.Pay(listing)
		payment, err := x402.FindPayment(http.Header{name: {value}})
		if err := errors.Join(challengeErr, err); err != nil {
			t.Fatal(way, err)
		}
		terms, err := reader.Verify(t.Context(), payment, nil)
		if err != nil || seen[terms.Identity] || terms.Value().String() != "0.01" {
			t.Fatalf("%s: terms %+v, error %v", way, terms, err)
		}
		seen[terms.Identity] = true
		if _, err := challenge.Match(terms); err != nil {
			t.Error(way, err)
		}
	}
}
