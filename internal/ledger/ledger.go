// Package ledger counts what has been spent, as plain functions over a store
// transaction. Each touches a fixed number of records, however long the history.
package ledger

import (
	"errors"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Day is the span of a daily cap: any 24 hours, not a calendar day.
const Day = 24 * time.Hour

// Account says whose spending a payment is. Spend follows these names across
// edits of the configuration. Neither name holds a slash.
type Account struct {
	Agent string
	Task  string
	// RatePeriod is zero when the agent has no rate.
	RatePeriod time.Duration
	// Apart is set for a paying stranger, whose spending is not the deployment's.
	Apart bool
}

var deploymentDaily = window{"daily", Day}

func (a Account) daily() window   { return window{"agent/" + a.Agent + "/daily", Day} }
func (a Account) recent() window  { return window{"agent/" + a.Agent + "/rate", a.RatePeriod} }
func (a Account) taskKey() string { return "agent/" + a.Agent + "/task/" + a.Task }

// Spent reads the account's totals at now.
func Spent(tx *store.Tx, account Account, now time.Time) (decision.Ledger, error) {
	agent, err1 := account.daily().sum(tx, now)
	everyone, err2 := agent, error(nil)
	if !account.Apart {
		everyone, err2 = deploymentDaily.sum(tx, now)
	}
	task, _, err3 := store.Load[decision.Money](tx, account.taskKey())
	var recent tally
	var err4 error
	if account.RatePeriod > 0 {
		recent, err4 = account.recent().sum(tx, now)
	}
	spent := decision.Ledger{DeploymentDaily: everyone.Amount, AgentDaily: agent.Amount, Task: task, Recent: recent.Payments}
	return spent, errors.Join(err1, err2, err3, err4)
}

// SpentOnTask reads a task's total from a snapshot.
func SpentOnTask(from store.Snapshot, account Account) (decision.Money, error) {
	spent, _, err := store.Read[decision.Money](from, account.taskKey())
	return spent, err
}

func (a Account) windows() []window {
	windows := append(make([]window, 0, 3), a.daily())
	if !a.Apart {
		windows = append(windows, deploymentDaily)
	}
	if a.RatePeriod > 0 {
		windows = append(windows, a.recent())
	}
	return windows
}

// Charge counts one payment against every cap of the account.
func Charge(tx *store.Tx, account Account, now time.Time, amount decision.Money) error {
	task, _, err := store.Load[decision.Money](tx, account.taskKey())
	tx.SaveOften(account.taskKey(), task.Add(amount))
	for _, w := range account.windows() {
		err = errors.Join(err, w.add(tx, now, amount))
	}
	return err
}

// Refund returns to the account a part of what it was charged at a time. If the
// account has a rate period, the charge no longer counts towards its rate.
func Refund(tx *store.Tx, account Account, chargedAt time.Time, amount decision.Money) error {
	task, _, err := store.Load[decision.Money](tx, account.taskKey())
	tx.SaveOften(account.taskKey(), task.Sub(amount))
	for _, w := range account.windows() {
		part := tally{Amount: amount}
		if w == account.recent() {
			part.Payments = 1
		}
		err = errors.Join(err, w.remove(tx, chargedAt, part))
	}
	return err
}

// Pinned returns the payees first paid at a host, or nil.
func Pinned(tx *store.Tx, host string) ([]string, error) {
	payees, _, err := store.Load[[]string](tx, "pin/"+host)
	return payees, err
}

// Pin makes a host stand for these payees from now on.
func Pin(tx *store.Tx, host string, payees []string) { tx.Save("pin/"+host, payees) }
