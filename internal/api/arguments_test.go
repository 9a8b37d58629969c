package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

type raw = json.RawMessage

func TestBadArgumentIsNamedAndNothingIsChargedOrRecorded(t *testing.T) {
	t.Parallel()
	d := apitest.Priced(t)
	header, payment := x402test.NewWallet().Pay(apitest.Fee)
	long := strings.Repeat("x", 9000)
	for name, values := range map[string][]any{
		"task":                       {nil, raw("null"), 5, long},
		"purchase":                   {nil, "", " ", []string{"a"}, long},
		"purchase_purpose":           {nil, true, long},
		"amount":                     {nil, "", -1, "-0.5", "NaN", "Infinity", "five", "1,000", true, []int{1}, "0.0000001", raw("1e-7"), raw("0.30000000000000004"), raw("1e999"), strings.Repeat("9", 90), long},
		"currency":                   {nil, "", "EUR", "usdx", long},
		"counterparty":               {nil, " ", long},
		"service_category":           {nil, long},
		"allowed_service_categories": {nil, []string{}, []string{" "}, "", ",", "[]", 5, []int{1}, slices.Repeat([]string{"a"}, 101), []string{long}},
		"allowed_counterparties":     {[]string{}, []string{""}, "", args{}},
		"dry_run":                    {"perhaps", 1},
		"payment":                    {5, []string{"a"}},
		"task_id":                    {long},
		"agent_id":                   {long},
		"allowed_counterparty":       {apitest.Host},
	} {
		for _, value := range values {
			for _, token := range []string{apitest.Bound, ""} {
				var failure reply.Error
				answer := d.Authorize(token, args{name: value}, header, payment)
				if answer.Read(&failure); answer.Status != http.StatusBadRequest || !strings.HasPrefix(strings.TrimPrefix(failure.Message, `"`), name) || len(failure.Message) > 400 {
					t.Errorf("%s = %.40v: got %d %.500s", name, value, answer.Status, answer.Body)
				}
			}
		}
	}
	d.Authorize("", args{"task": " "}, header, payment).Expect(http.StatusBadRequest, "INVALID_ARGUMENT")
	d.Authorize("", nil, header, payment, "Idempotency-Key", long).Expect(http.StatusBadRequest, "INVALID_ARGUMENT")
	if d.ExpectCashed(0); len(d.Entries()) > 0 {
		t.Error("a bad request was recorded")
	}
}

func TestExtraArgumentIsLetByAndNamedUnlessItMayBeACheck(t *testing.T) {
	t.Parallel()
	d := apitest.Priced(t)
	extras := args{"metadata": args{"key": "hunter2"}, "request_id": "1", "sessionId": "s", "tags": []string{"a"}, "max_amount": raw("null")}
	header, payment := x402test.NewWallet().Pay(apitest.Fee)
	for _, token := range []string{apitest.Bound, ""} {
		var made struct {
			Ignored []string `json:"ignored_arguments"`
		}
		if d.Authorize(token, extras, header, payment).Expect(http.StatusOK, allowed).Read(&made); !slices.Equal(made.Ignored, []string{"metadata", "request_id", "sessionId", "tags"}) {
			t.Errorf("ignored: %v", made.Ignored)
		}
	}
	if line := d.Entries()[0].Line; !strings.Contains(line, `"ignored_arguments":["metadata",`) || strings.Contains(line, "hunter2") {
		t.Errorf("the extras are not recorded by name alone: %s", line)
	}
	d.Authorize("", args{"request_id": "2"}, header, payment).Decision(allowed)
	for _, name := range []string{
		"allowedCounterparties", "alwed_cnterparties", "allowed_payees", "counterparties", "blocked_sellers", "max_amount", "daily_cap",
		"dryRun", "dry_rnu", "Amount", "paymnt", "idempotency_key", strings.Repeat("x", 65),
	} {
		d.Authorize(apitest.Bound, args{name: "x"}).Expect(http.StatusBadRequest, "INVALID_ARGUMENT")
	}
	// Some clients give a tool that has no arguments a dummy one.
	for _, tool := range []string{"safe4_price", "safe4_budget"} {
		call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{"random_string":"x"}}}`
		if got := d.Send("POST", "/mcp", apitest.Bound, call); got.Status != http.StatusOK || strings.Contains(got.Body, "isError") {
			t.Errorf("%s: got %s", tool, got.Body)
		}
	}
	d.Send("POST", "/v1/actions", apitest.Bound, `{"url":"https://a.example","confirm":true}`).Expect(http.StatusBadRequest, "INVALID_ARGUMENT")
}

func TestBodyThatCannotBeReadIsRefused(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	good := apitest.Ask(nil).String()
	for body, want := range map[string]string{
		"": "task is missing", "[]": "JSON object", "{": "not valid JSON", good + "}": "not valid JSON",
		`{"amount":"0.01",` + good[1:]: "amount is given twice", `{"AMOUNT":"9",` + good[1:]: "AMOUNT",
	} {
		if got := d.Send("POST", "/v1/authorize", apitest.Bound, body).Expect(http.StatusBadRequest, "INVALID_ARGUMENT"); !strings.Contains(got.Body, want) {
			t.Errorf("%.30s: got %s", body, got.Body)
		}
	}
	if got := d.Authorize(apitest.Bound, args{"allowed_counterparties": strings.Repeat("a,", 300_000)}); !strings.Contains(got.Body, "600002 bytes") {
		t.Errorf("a list far past the limit was read: %s", got.Body)
	}
	d.Send("POST", "/v1/authorize?dry_run=true", apitest.Bound, good).Expect(http.StatusBadRequest, "INVALID_ARGUMENT")
	d.Send("POST", "/v1/authorize", apitest.Bound, strings.Repeat(" ", api.MaxBodyBytes+1)).Expect(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE")
	d.Send("POST", "/v1/authorize", apitest.Bound, "\ufeff\r\n"+good+"\r\n").Decision(allowed)
}

func TestOrdinaryWaysToWriteAnArgument(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	for name, values := range map[string][]any{
		"amount":                     {0.5, "$0.50", " 0.500000000 ", ".5", "0.5 USDC", raw("5e-1")},
		"currency":                   {"usdc", "USD", " Usdt "},
		"allowed_service_categories": {"market-data", "research, Market Data", `["research", "market_data"]`, []string{"", "market-data"}},
		"allowed_counterparties":     {raw("null"), apitest.Host, elsewhere + "," + apitest.Payee, "https://" + apitest.Host},
		"payment":                    {"", raw("null")},
		"dry_run":                    {"true"},
	} {
		for _, value := range values {
			changes := args{"dry_run": true}
			changes[name] = value
			if got := d.Authorize(apitest.Bound, changes); got.Code() != allowed {
				t.Errorf("%s = %v: got %s", name, value, got.Body)
			}
		}
	}
	for _, entry := range d.Entries() {
		if entry.Facts.Payment.Amount.String() != "0.50" || entry.Stage != "dry_run" {
			t.Errorf("recorded: %s", entry.Line)
		}
	}
}

func TestAmountIsExactHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	rapid.Check(t, func(r *rapid.T) {
		micros := rapid.Int64Min(0).Draw(r, "micros")
		plain := fmt.Sprintf("%d.%06d", micros/1e6, micros%1e6)
		written := rapid.SampledFrom([]any{plain, raw(plain), raw(fmt.Sprintf("%de-06", micros))}).Draw(r, "written")
		d.Authorize(apitest.Bound, args{"amount": written, "dry_run": true})
		entries := d.Entries()
		if got := entries[len(entries)-1].Facts.Payment.Amount; got != *apitest.Dollars(plain) {
			r.Fatalf("%s was read as %s", plain, got)
		}
	})
}
