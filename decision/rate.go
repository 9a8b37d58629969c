package decision

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Rate is a most number of payments in any period. The zero value is no rate.
type Rate struct {
	Payments int
	Period   time.Duration
}

// ParseRate reads a rate such as 60/1m, 10/s or 500/24h.
func ParseRate(text string) (Rate, error) {
	count, period, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	if period != "" && unicode.IsLetter(rune(period[0])) {
		period = "1" + period
	}
	payments, countErr := strconv.Atoi(count)
	length, periodErr := time.ParseDuration(period)
	if countErr != nil || periodErr != nil || payments < 1 || length <= 0 {
		return Rate{}, fmt.Errorf("%q is not a rate: write payments/period with the period in s, m or h, as in 60/1m", text)
	}
	return Rate{payments, length}, nil
}

func (r Rate) String() string { return strconv.Itoa(r.Payments) + "/" + r.Period.String() }

// MarshalText writes the rate as ParseRate reads it.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is ParseRate.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}
