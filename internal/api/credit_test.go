package api_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/selling"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

type knownChallenge struct{ *x402.Challenge }

func (c knownChallenge) Remembered() *x402.Challenge   { return c.Challenge }
func (c knownChallenge) Ask() (*x402.Challenge, error) { return c.Challenge, nil }

// pay takes a signed payment to apitest.Host down the proxy's path, and checks its reason code.
func pay(t *testing.T, d *apitest.Door, token, description string, cents int, want string) {
	t.Helper()
	listing := x402test.Listing{Description: description, PayTo: apitest.Payee, Amount: fmt.Sprint(cents * 10000)}
	seller := httptest.NewRecorder()
	x402test.WriteChallenge(seller, httptest.NewRequest("GET", "/", nil), listing)
	challenge, err := x402.ReadChallenge(seller.Header(), nil)
	apitest.Must(t, err)
	_, written := x402test.NewWallet().Pay(listing)
	signed, err := x402.Receive(written)
	apitest.Must(t, err)
	request := &firewall.Request{Agent: d.Firewall.Authenticate(config.HashToken(token)), Method: "GET", Scheme: "https", Host: apitest.Host + ":443", Path: "/", Target: "/"}
	made, _, err := d.Firewall.Pay(t.Context(), request, signed.Payment, knownChallenge{challenge})
	if apitest.Must(t, err); string(made.ReasonCode) != want {
		t.Fatalf("the payment got %s, want %s: %s", made.ReasonCode, want, made.Reason)
	}
}

const onTask = "Competitor pricing research"

func dollars(cents int) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

func TestAllowOffsetsOneLaterPayment(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		asked args
		paid  []int
		left  string
	}{
		"by host":              {nil, []int{50}, "4.50"},
		"by address":           {args{"counterparty": apitest.Payee}, []int{50}, "4.50"},
		"by URL":               {args{"counterparty": "https://" + apitest.Host + "/pricing"}, []int{50}, "4.50"},
		"only one":             {nil, []int{20, 20}, "4.30"},
		"up to its amount":     {nil, []int{80}, "4.20"},
		"another counterparty": {args{"counterparty": elsewhere}, []int{50}, "4.00"},
		"a dry run":            {args{"dry_run": true}, []int{50}, "4.50"},
	} {
		t.Run(name, func(t *testing.T) {
			d := apitest.Free(t)
			d.Authorize(apitest.Bound, c.asked).Decision(allowed)
			for _, cents := range c.paid {
				pay(t, d, apitest.Bound, onTask, cents, allowed)
			}
			d.ExpectLeft(apitest.Bound, c.left)
		})
	}
}

func TestOffsetPaymentIsStillJudgedInFull(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t, func(c *config.Config, _ *selling.Price) {
		c.Agents[0].Task.Budget = apitest.Dollars("1")
		c.Agents[0].Limits.Rate.Payments, c.Agents[0].Limits.Rate.Period = 1, time.Hour
	})
	d.Authorize(apitest.Bound, args{"amount": 1}).Decision(allowed)
	pay(t, d, apitest.Bound, "Gift card", 100, mismatch)
	pay(t, d, apitest.Bound, onTask, 101, "AGENT_TRANSACTION_CAP_EXCEEDED")
	pay(t, d, apitest.Bound, onTask, 100, allowed)
	pay(t, d, apitest.Bound, onTask, 1, "TASK_BUDGET_EXCEEDED")
}

func TestCreditBelongsToOneTokenAndOneDay(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	_, other, err := d.Firewall.IssueTask(t.Context(), "researcher", config.Task{Text: apitest.TaskText, Budget: apitest.Dollars("1")}, 0, firewall.Actor{})
	apitest.Must(t, err)
	d.Authorize(apitest.Bound, nil).Decision(allowed)
	d.Authorize(apitest.Bound, nil).Decision(allowed)
	pay(t, d, other, onTask, 50, allowed)
	d.ExpectLeft(other, "0.50")
	d.Skip(23 * time.Hour)
	pay(t, d, apitest.Bound, onTask, 50, allowed)
	d.ExpectLeft(apitest.Bound, "4.00")
	d.Skip(2 * time.Hour)
	pay(t, d, apitest.Bound, onTask, 50, allowed)
	d.ExpectLeft(apitest.Bound, "3.50")
}

func TestCreditDoesNotCarryAPaymentPastACapThatCameLater(t *testing.T) {
	t.Parallel()
	watching := apitest.Priced(t, func(c *config.Config, _ *selling.Price) {
		c.Agents[0].Mode, c.Agents[0].Limits.Daily = "observe", apitest.Dollars("0.40")
	})
	watching.Authorize(apitest.Bound, nil).Decision("MATCH_NOT_ENFORCED")
	for code, edit := range map[string]apitest.Edit{
		"AGENT_DAILY_CAP_EXCEEDED": func(c *config.Config, _ *selling.Price) { c.Agents[0].Limits.Daily = apitest.Dollars("0.40") },
		"DAILY_CAP_EXCEEDED":       func(c *config.Config, _ *selling.Price) { c.Limits.Daily = apitest.Dollars("0") },
		"TASK_BUDGET_EXCEEDED":     func(c *config.Config, _ *selling.Price) { c.Agents[0].Task.Budget = apitest.Dollars("0.49") },
	} {
		pay(t, watching.Replica(edit), apitest.Bound, onTask, 50, code)
	}
	pay(t, watching.Replica(), apitest.Bound, onTask, 50, allowed)
	watching.ExpectLeft(apitest.Bound, "4.50")
}

func roomy(c *config.Config, _ *selling.Price) {
	c.Agents[0].Task.Budget, c.Agents[0].Limits.Daily = apitest.Dollars("10000"), apitest.Dollars("10000")
}

func TestLongBatchOfQuestionsIsCountedOnce(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t, roomy)
	for range 150 {
		d.Authorize(apitest.Bound, nil).Decision(allowed)
	}
	for range 151 {
		pay(t, d, apitest.Bound, onTask, 50, allowed)
	}
	d.ExpectLeft(apitest.Bound, "9924.50")
}

func TestPurchasesPaidInAnyOrderAreCountedOnce(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t, roomy)
	left := 10000 * 100
	rapid.Check(t, func(r *rapid.T) {
		amounts := rapid.SliceOfN(rapid.IntRange(1, 100), 1, 4).Draw(r, "cents")
		order := rapid.Permutation(amounts).Draw(r, "order")
		for _, cents := range amounts {
			d.Authorize(apitest.Bound, args{"amount": dollars(cents)}).Decision(allowed)
			left -= cents
		}
		for _, cents := range order {
			pay(t, d, apitest.Bound, onTask, cents, allowed)
		}
		d.ExpectLeft(apitest.Bound, dollars(left))
	})
}
