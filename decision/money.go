package decision

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/holiman/uint256"
)

// moneyDecimals is the precision of Money, and of the finest stablecoins.
const moneyDecimals = 18

// Money is an exact amount of US dollars that is never negative. Sums stop at
// the largest value instead of wrapping, so an absurd amount exceeds every cap.
type Money struct{ attodollars uint256.Int }

var (
	moneyPattern = regexp.MustCompile(`^(?i)\$?\s*(\d*)(?:\.(\d+))?\s*(usd[a-z0-9.]*)?$`)
	maxMoney     = Money{*new(uint256.Int).SetAllOne()}
)

// ParseMoney reads dollars as people write them: 5, 0.50, $0.50 or 25 USDC.
func ParseMoney(text string) (Money, error) {
	text = strings.TrimSpace(text)
	parts := splitMoney(text)
	switch {
	case strings.Contains(text, ","):
		return Money{}, fmt.Errorf("amount %q is ambiguous: leave out the comma, and write decimals with a point, as in 1000 or 1.50", text)
	case strings.HasPrefix(strings.TrimPrefix(text, "$"), "-"):
		return Money{}, fmt.Errorf("amount %q is negative", text)
	case parts == nil || parts[1]+parts[2] == "":
		return Money{}, fmt.Errorf("%q is not an amount in dollars: write it as 5, 0.50, $0.50 or 25 USDC", text)
	}
	whole, fraction := parts[1], strings.TrimRight(parts[2], "0")
	if len(fraction) > moneyDecimals {
		return Money{}, fmt.Errorf("amount %q is too precise: use at most %d decimals", text, moneyDecimals)
	}
	var m Money
	digits := "0" + whole + fraction + strings.Repeat("0", moneyDecimals-len(fraction))
	if err := m.attodollars.SetFromDecimal(digits); err != nil {
		return Money{}, errors.New("amount is too large")
	}
	return m, nil
}

// splitMoney spares the pattern for plain digits, as every stored amount is.
func splitMoney(text string) []string {
	const digits = "0123456789"
	if whole, fraction, _ := strings.Cut(text, "."); fraction != "" && strings.Trim(whole, digits)+strings.Trim(fraction, digits) == "" {
		return []string{text, whole, fraction}
	}
	return moneyPattern.FindStringSubmatch(text)
}

// MustMoney is ParseMoney for constants. It panics on bad text.
func MustMoney(text string) Money {
	m, err := ParseMoney(text)
	if err != nil {
		panic(err)
	}
	return m
}

// TokenValue is the worth of an amount in a token's atomic units, where one
// whole token costs price. It rounds up, so dust is never free.
func TokenValue(atomic *uint256.Int, decimals uint8, price Money) Money {
	var value, unit, rest uint256.Int
	const maxUnitDecimals = 77 // 10^77 is the last power of ten in 256 bits
	if _, overflow := value.MulOverflow(atomic, &price.attodollars); overflow || decimals > maxUnitDecimals {
		return largeTokenValue(atomic, decimals, price)
	}
	unit.Exp(uint256.NewInt(10), uint256.NewInt(uint64(decimals)))
	if value.DivMod(&value, &unit, &rest); !rest.IsZero() {
		value.AddUint64(&value, 1)
	}
	return Money{value}
}

func largeTokenValue(atomic *uint256.Int, decimals uint8, price Money) Money {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil)
	value := new(big.Int).Mul(atomic.ToBig(), price.attodollars.ToBig())
	value.Add(value, unit).Sub(value, big.NewInt(1)).Quo(value, unit)
	var m Money
	if m.attodollars.SetFromBig(value) {
		return maxMoney
	}
	return m
}

// Add returns m + other, or the largest Money if that overflows.
func (m Money) Add(other Money) Money {
	if _, overflow := m.attodollars.AddOverflow(&m.attodollars, &other.attodollars); overflow {
		return maxMoney
	}
	return m
}

// Sub returns m - other, or zero if other is larger.
func (m Money) Sub(other Money) Money {
	if _, underflow := m.attodollars.SubOverflow(&m.attodollars, &other.attodollars); underflow {
		return Money{}
	}
	return m
}

// Exceeds reports whether m is more than other.
func (m Money) Exceeds(other Money) bool { return m.attodollars.Gt(&other.attodollars) }

// Max returns the larger of m and other.
func (m Money) Max(other Money) Money { return m.Add(other.Sub(m)) }

// Min returns the smaller of m and other.
func (m Money) Min(other Money) Money { return m.Sub(m.Sub(other)) }

// Percent returns a share of m, rounded up.
func (m Money) Percent(percent uint64) Money { return TokenValue(uint256.NewInt(percent), 2, m) }

// IsZero reports whether m is no money at all. JSON's omitzero calls it, so a
// *Money that may point at zero needs omitempty.
func (m Money) IsZero() bool { return m.attodollars.IsZero() }

// String writes dollars with no unit, and with at least two decimals: 5.00, 0.001.
func (m Money) String() string {
	text, _ := m.AppendText(make([]byte, 0, 2*moneyDecimals))
	return string(text)
}

// MarshalText writes m as String does.
func (m Money) MarshalText() ([]byte, error) { return m.AppendText(nil) }

// AppendText writes m as String does. It never fails.
func (m Money) AppendText(text []byte) ([]byte, error) {
	const dollar = 1e18
	var whole, fraction uint256.Int
	if whole.DivMod(&m.attodollars, &uint256.Int{dollar}, &fraction); whole.IsUint64() {
		text = strconv.AppendUint(text, whole.Uint64(), 10)
	} else {
		text = append(text, whole.Dec()...)
	}
	// The added dollar keeps the leading zeros, and its 1 gives way to the point.
	point := len(text)
	text = strconv.AppendUint(text, dollar+fraction.Uint64(), 10)
	text[point] = '.'
	return text[:max(len(bytes.TrimRight(text, "0")), point+len(".00"))], nil
}

// UnmarshalJSON reads a JSON string as ParseMoney does, or a JSON number from its digits.
func (m *Money) UnmarshalJSON(data []byte) (err error) {
	*m, err = ParseMoney(strings.Trim(string(data), `"`))
	return err
}
