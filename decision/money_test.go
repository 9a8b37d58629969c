package decision_test

import (
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/holiman/uint256"
	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
)

func TestMoneyAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"5": "5.00", "0.50": "0.50", "$0.50": "0.50", " $ .5 ": "0.50", "25 USDC": "25.00", "25usd": "25.00", "007": "7.00", "0": "0.00",
		"0.000000000000000001": "0.000000000000000001", "1.0000000000000000000000": "1.00",
	} {
		if got, err := decision.ParseMoney(text); err != nil || got.String() != want {
			t.Errorf("%q: got %s, %v, want %s", text, got, err, want)
		}
	}
	for text, cause := range map[string]string{
		"1,000": "ambiguous", "0,50": "ambiguous", "-1": "negative", "$-1": "negative", "": "not an amount", "$": "not an amount",
		"1e3": "not an amount", "1 000": "not an amount", "5 EUR": "not an amount", "1.2.3": "not an amount", "NaN": "not an amount",
		"0.0000000000000000001": "too precise", strings.Repeat("9", 61): "too large",
	} {
		if got, err := decision.ParseMoney(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %s, %v, want an error with %q", text, got, err, cause)
		}
	}
}

var (
	attodollars = new(big.Int).Exp(big.NewInt(10), big.NewInt(18), nil)
	largest     = new(uint256.Int).SetAllOne().ToBig()
	anyNumber   = rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 32), func(digits []byte) *big.Int { return new(big.Int).SetBytes(digits) })
)

// moneyOf is so many attodollars, held between zero and the largest Money.
func moneyOf(number *big.Int) decision.Money {
	switch {
	case number.Sign() < 0:
		number = new(big.Int)
	case number.Cmp(largest) > 0:
		number = largest
	}
	return decision.MustMoney(new(big.Rat).SetFrac(number, attodollars).FloatString(18))
}

func TestMoneyAgreesWithBigNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, y := anyNumber.Draw(t, "x"), rapid.OneOf(anyNumber, rapid.Just(largest)).Draw(t, "y")
		a, b := moneyOf(x), moneyOf(y)
		low, high := a, b
		if x.Cmp(y) > 0 {
			low, high = b, a
		}
		if a.Add(b) != moneyOf(new(big.Int).Add(x, y)) || a.Sub(b) != moneyOf(new(big.Int).Sub(x, y)) ||
			a.Exceeds(b) != (x.Cmp(y) > 0) || a.Min(b) != low || a.Max(b) != high || decision.MustMoney(a.String()) != a {
			t.Fatalf("wrong arithmetic on %s and %s", a, b)
		}
	})
}

func TestTokenValueRoundsUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		atomic, price := anyNumber.Draw(t, "atomic"), anyNumber.Draw(t, "price")
		decimals := rapid.OneOf(rapid.SampledFrom([]uint8{0, 6, 18, 77, 78}), rapid.Uint8()).Draw(t, "decimals")
		want, rest := new(big.Int).DivMod(new(big.Int).Mul(atomic, price), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil), new(big.Int))
		want.Add(want, big.NewInt(int64(rest.Sign())))
		if got := decision.TokenValue(uint256.MustFromBig(atomic), decimals, moneyOf(price)); got != moneyOf(want) {
			t.Fatalf("got %s, want %s", got, moneyOf(want))
		}
	})
}

func per(payments int, period time.Duration) decision.Rate {
	return decision.Rate{Payments: payments, Period: period}
}

func TestRates(t *testing.T) {
	for text, want := range map[string]decision.Rate{
		"60/1m": per(60, time.Minute), "10/s": per(10, time.Second), "500 / 24h": per(500, 24*time.Hour), "1/1m0s": per(1, time.Minute),
		"": {}, "60": {}, "0/1m": {}, "-1/1m": {}, "1/0s": {}, "1/-1s": {}, "1.5/1m": {}, "1/fortnight": {},
	} {
		if got, err := decision.ParseRate(text); got != want || (err == nil) != (want.Payments > 0) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}
