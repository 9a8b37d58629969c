package firewall

import (
	"errors"
	"fmt"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Conclusion is what a finalized block says of a payment.
type Conclusion struct {
	PaymentID string       `json:"payment_id"`
	Network   string       `json:"network"`
	State     ledger.State `json:"state"`
	Reason    string       `json:"reason"`
	// Block is a slot on Solana.
	Block       uint64 `json:"block"`
	Transaction string `json:"transaction,omitempty"`
	// Atomic is what is proven to have moved, in the asset's own units.
	Atomic string `json:"atomic,omitempty"`
	// Keep is the most that stays counted. Nil keeps all.
	Keep *decision.Money `json:"-"`
}

// ReconciliationEntry is an audit entry of the kind "reconciliation". A payment has at most one.
type ReconciliationEntry struct {
	DecisionEntry uint64 `json:"decision_entry"`
	Agent         string `json:"agent"`
	TaskID        string `json:"task_id"`
	Conclusion    `json:",inline"`
	// Counted is what stays spent, and Returned what went back to the budgets.
	Counted  decision.Money `json:"counted"`
	Returned decision.Money `json:"returned"`
}

// Conclude records the chain's word on a payment, and returns the budget that
// it frees. Only the first word counts, so a second call changes nothing.
func (f *Firewall) Conclude(tx *store.Tx, found Conclusion) error {
	payment, known, err := ledger.FindPayment(tx, found.PaymentID)
	if err != nil || !known || payment.State.Final() {
		return err
	}
	keep := payment.Amount
	if found.Keep != nil {
		keep = keep.Min(*found.Keep)
	}
	payment.State, payment.Transaction = found.State, found.Transaction
	returned, err := ledger.Conclude(tx, found.PaymentID, payment, keep)
	if err != nil {
		return err
	}
	_, err = audit.Append(tx, f.Time(), "reconciliation", &ReconciliationEntry{payment.Entry, payment.Use.Agent, payment.Use.Task, found, keep, returned})
	return err
}

// Bypass is an audit entry of the kind "bypass": a transfer out of a known
// wallet that safe4 never allowed.
type Bypass struct {
	// Agents are all who use the wallet. Agent is set if that is only one.
	Agent       string         `json:"agent,omitempty"`
	Agents      []string       `json:"agents"`
	Network     string         `json:"network"`
	Wallet      string         `json:"wallet"`
	To          string         `json:"to"`
	Asset       string         `json:"asset"`
	Atomic      string         `json:"atomic"`
	Amount      decision.Money `json:"amount"`
	Block       uint64         `json:"block"`
	Transaction string         `json:"transaction"`
	LogIndex    uint           `json:"log_index"`
}

// ReportBypasses audits each of one wallet's transfers, tells humans of them in
// one notice, and may freeze the wallet's agents.
func (f *Firewall) ReportBypasses(tx *store.Tx, transfers []Bypass, freeze bool) error {
	var total decision.Money
	for _, transfer := range transfers {
		if len(transfer.Agents) == 1 {
			transfer.Agent = transfer.Agents[0]
		}
		if _, err := audit.Append(tx, f.Time(), "bypass", &transfer); err != nil {
			return err
		}
		total = total.Add(transfer.Amount)
	}
	last := transfers[len(transfers)-1]
	text := fmt.Sprintf("$%s left the wallet %s of agent %s on %s, and safe4 never allowed it.", total, last.Wallet, strings.Join(last.Agents, ", "), last.Network)
	if len(transfers) == 1 {
		text += fmt.Sprintf(" It went to %s in transaction %s.", last.To, last.Transaction)
	} else {
		text += fmt.Sprintf(" The last of %d transfers went to %s in transaction %s.", len(transfers), last.To, last.Transaction)
	}
	if !freeze {
		return f.Notify(tx, Notice{Text: text})
	}
	for _, agent := range last.Agents {
		_, err := f.FreezeIn(tx, Target{Agent: agent}, Actor{By: "safe4", Via: "watch"})
		// A freeze that is refused must not lose the report.
		if refused, ok := errors.AsType[*reply.Error](err); ok {
			text += fmt.Sprintf(" Agent %s could not be frozen: %v", agent, refused)
		} else if err != nil {
			return err
		} else {
			text += fmt.Sprintf(" Agent %s is frozen.", agent)
		}
	}
	return f.Notify(tx, Notice{Text: text})
}
