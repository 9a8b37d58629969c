// Package ledger counts what has been spent, as plain functions over a store
// transaction. Each touches a fixed number of records, however long the history.
package ledger

import (
	"crypto/sha256"
	"encoding/base64"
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
}

var deploymentDaily = window{"daily", Day}

func (a Account) daily() window   { return window{"agent/" + a.Agent + "/daily", Day} }
func (a Account) recent() window  { return window{"agent/" + a.Agent + "/rate", a.RatePeriod} }
func (a Account) taskKey() string { return "agent/" + a.Agent + "/task/" + a.Task }

// Spent reads the account's totals at now.
func Spent(tx *store.Tx, account Account, now time.Time) (decision.Ledger, error) {
	everyone, err1 := deploymentDaily.sum(tx, now)
	agent, err2 := account.daily().sum(tx, now)
	task, _, err3 := store.Load[decision.Money](tx, account.taskKey())
	var recent tally
	var err4 error
	if account.RatePeriod > 0 {
		recent, err4 = account.recent().sum(tx, now)
	}
	spent := decision.Ledger{DeploymentDaily: everyone.Amount, AgentDaily: agent.Amount, Task: task, Recent: recent.Payments}
	return spent, errors.Join(err1, err2, err3, err4)
}

// Charge counts one payment against every cap of the account.
func Charge(tx *store.Tx, account Account, now time.Time, amount decision.Money) error {
	task, _, err := store.Load[decision.Money](tx, account.taskKey())
	tx.Save(account.taskKey(), task.Add(amount))
	if err == nil && account.RatePeriod > 0 {
		err = account.recent().add(tx, now, amount)
	}
	return errors.Join(err, deploymentDaily.add(tx, now, amount), account.daily().add(tx, now, amount))
}

// Pinned returns the payees first paid at a host, or nil.
func Pinned(tx *store.Tx, host string) ([]string, error) {
	payees, _, err := store.Load[[]string](tx, "pin/"+host)
	return payees, err
}

// Pin makes a host stand for these payees from now on.
func Pin(tx *store.Tx, host string, payees []string) { tx.Save("pin/"+host, payees) }

// hashedKey gives text of any length a short key.
func hashedKey(prefix, text string) string {
	sum := sha256.Sum256([]byte(text))
	return prefix + base64.RawURLEncoding.EncodeToString(sum[:18])
}
