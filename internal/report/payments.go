package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Payment is a payment that has left, or an amount that was authorized, as it stands now.
type Payment struct {
	// Entry is the decision that allowed it.
	Entry  uint64       `json:"entry"`
	Time   time.Time    `json:"time"`
	Agent  string       `json:"agent"`
	TaskID string       `json:"task_id"`
	State  ledger.State `json:"state"`
	// Amount is the most that it can move. Charged is less for a voucher that a
	// deposit covers, and for an authorization that its payment has taken over.
	Amount      decision.Money `json:"amount"`
	Charged     decision.Money `json:"charged"`
	Returned    decision.Money `json:"returned"`
	Service     string         `json:"service"`
	Description string         `json:"description"`
	URL         string         `json:"url"`
	Payee       string         `json:"payee"`
	Payer       string         `json:"payer"`
	Network     string         `json:"network"`
	Asset       string         `json:"asset"`
	Transaction string         `json:"transaction"`
	PaymentID   string         `json:"payment_id"`
	ReasonCode  decision.Code  `json:"reason_code"`
	// WouldBe is the reason to stop it that was observed, and not enforced.
	WouldBe decision.Code `json:"would_be"`
}

// PaymentColumns names the cells of Payment.Cells.
var PaymentColumns = []string{
	"entry", "time", "agent", "task_id", "state", "amount", "charged", "returned", "service", "description", "url",
	"payee", "payer", "network", "asset", "transaction", "payment_id", "reason_code", "would_be",
}

// Cells is the payment as a row in which no cell can run as a formula.
func (p *Payment) Cells() []string {
	return audit.InertRow([]string{
		strconv.FormatUint(p.Entry, 10), p.Time.Format(time.RFC3339), p.Agent, p.TaskID, string(p.State),
		p.Amount.String(), p.Charged.String(), p.Returned.String(), p.Service, p.Description, p.URL,
		p.Payee, p.Payer, p.Network, p.Asset, p.Transaction, p.PaymentID, string(p.ReasonCode), string(p.WouldBe),
	})
}

// ReadPayment reads the payment that a decision allowed.
func ReadPayment(from store.Snapshot, sequence uint64) (*Payment, error) {
	line, err := audit.Entry(from, sequence)
	if err != nil {
		return nil, err
	}
	return paymentIn(from, sequence, line)
}

// paidEntry is a decision without the policy and the match, which take longer
// to decode than all that a payment shows.
type paidEntry struct {
	audit.Link
	firewall.DecisionEntry
	Facts struct {
		decision.Facts
		Principal struct{} `json:"principal"`
		Match     struct{} `json:"matcher"`
	} `json:"facts"`
}

func paymentIn(from store.Snapshot, sequence uint64, line []byte) (_ *Payment, err error) {
	var entry paidEntry
	if json.Unmarshal(line, &entry) != nil || entry.Sequence != sequence || !entry.Allows() {
		return nil, fmt.Errorf("audit entry %d is missing, or is no payment: `safe4 audit verify` checks the chain", sequence)
	}
	facts, terms := &entry.Facts.Facts, &entry.Facts.Payment
	p := &Payment{
		Entry: sequence, Time: facts.Time, Agent: entry.Agent, TaskID: BoundTask(&entry.Ruling), State: Authorized,
		Amount: terms.Amount, Charged: chargeOf(facts), Service: ServiceOf(facts), Description: PurchaseOf(facts), URL: facts.Request.URL,
		Payee: strings.Join(terms.Payees, " "), Payer: terms.Payer, Network: terms.Network, Asset: terms.Asset,
		PaymentID: terms.Identity, ReasonCode: entry.ReasonCode,
	}
	if check := WouldStop(&entry.Ruling); check != nil {
		p.WouldBe = check.Code
	}
	if entry.Stage == countedPayment {
		var now ledger.Payment
		now, _, err = ledger.ReadPayment(from, terms.Identity)
		p.State, p.Transaction, p.Returned = now.State, now.Transaction, now.Returned
	} else {
		var used decision.Money
		used, err = ledger.UsedCredit(from, sequence)
		p.Charged = p.Charged.Sub(used)
	}
	return p, err
}
