package decision_test

import (
	"testing"

	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/decision"
)

func TestShareIsExactOrRoundedUp(t *testing.T) {
	for _, c := range []struct {
		of          string
		part, whole uint64
		want        string
	}{
		{"0.90", 300_000, 900_000, "0.30"}, {"1", 1, 3, "0.333333333333333334"}, {"1", 0, 3, "0.00"}, {"1", 4, 3, "1.00"}, {"1", 0, 0, "1.00"},
	} {
		if got := decision.MustMoney(c.of).Share(uint256.NewInt(c.part), uint256.NewInt(c.whole)).String(); got != c.want {
			t.Errorf("%d/%d of %s is %s, want %s", c.part, c.whole, c.of, got, c.want)
		}
	}
}
