// Package config holds safe4's settings as users write them in Caddy's JSON,
// and compiles them into the policy that requests are judged by.
package config

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/safe4-proxy/safe4/decision"
)

// Config is the deployment's policy. Every field is optional.
type Config struct {
	// Operators may use the console. With none, nobody can.
	Operators []Operator `json:"operators,omitempty"`
	// Limits bound all agents together. Default: none.
	Limits decision.Caps `json:"limits,omitzero"`
	// Networks lists where payments may go, by v1 or CAIP-2 name. Default:
	// every network with a known asset.
	Networks []string `json:"networks,omitzero"`
	// Assets are tokens beside the built-in dollar stablecoins.
	Assets []Asset `json:"assets,omitempty"`
	// MaxValidity is the longest life of a signed payment. Default: 24h.
	MaxValidity Duration `json:"max_validity,omitzero"`
	// AllowPrivate opens address ranges that are not public. Default: none.
	AllowPrivate []string `json:"allow_private,omitempty"`
	// ApprovalWait keeps an unsigned challenge waiting for a human. Default: no wait.
	ApprovalWait Duration `json:"approval_wait,omitzero"`
	// ApprovalExpiry is how long an approval can be given and used. Default: 24h.
	ApprovalExpiry Duration  `json:"approval_expiry,omitzero"`
	Services       []Service `json:"services,omitempty"`
	Agents         []Agent   `json:"agents,omitempty"`
}

// Source is the file and line that a block came from, for error messages.
type Source string

// Blame puts the source, if there is one, in front of an error.
func (s Source) Blame(err error) error {
	if s == "" || err == nil {
		return err
	}
	return fmt.Errorf("%s: %w", s, err)
}

// Operator is a person or a program that may use the console.
type Operator struct {
	Name string `json:"name"`
	// Token takes {env.NAME} and {file.PATH}. An empty one lets nobody in.
	Token  string `json:"token"`
	Source Source `json:"source,omitempty"`
}

// Asset is a token and its worth.
type Asset struct {
	Network  string `json:"network"`
	Address  string `json:"address"`
	Decimals *uint8 `json:"decimals"`
	// USD is the price of one whole token.
	USD *decision.Money `json:"usd"`
	// Name and Version are the token's EIP-712 domain.
	Name    string `json:"eip712_name,omitempty"`
	Version string `json:"eip712_version,omitempty"`
	Source  Source `json:"source,omitempty"`
}

// Service is what the operator knows about a seller.
type Service struct {
	// Match is host[:port][/path prefix]. The host may be *.example.com.
	Match    string `json:"match"`
	Category string `json:"category,omitempty"`
	// Description stands in for empty or generic seller text.
	Description string `json:"description,omitempty"`
	// PayTo lists the seller's addresses, or is "any".
	PayTo []string `json:"pay_to,omitzero"`
	// Headers are added on the way out, over HTTPS or to loopback, so that the
	// agent never holds them. Values take {env.NAME} and {file.PATH}.
	Headers map[string]string `json:"headers,omitempty"`
	// Agents lists who gets the headers. Default: every agent.
	Agents []string `json:"agents,omitzero"`
	// With headers, only GET, HEAD and the Allow routes need no operator. The
	// Approve routes always need one.
	Allow   []Route `json:"allow,omitempty"`
	Approve []Route `json:"approve,omitempty"`
	// Idempotent says that the service honours Idempotency-Key.
	Idempotent bool `json:"idempotent,omitempty"`
	// Rails lists other ways to pay that may pass here, unchecked and uncounted.
	Rails  []string `json:"rails,omitempty"`
	Source Source   `json:"source,omitempty"`
}

// Agent is one identity that spends.
type Agent struct {
	Name string `json:"name"`
	// Token takes {env.NAME} and {file.PATH}. Default: generated once.
	Token *string `json:"token,omitempty"`
	// Mode is enforce, the default, or observe.
	Mode   string      `json:"mode,omitempty"`
	Limits AgentLimits `json:"limits,omitzero"`
	Task   *Task       `json:"task,omitempty"`
	Source Source      `json:"source,omitempty"`
}

// AgentLimits bound one agent.
type AgentLimits struct {
	// Caps default to 1 a payment and 10 a day.
	decision.Caps
	// Rate is written as 60/1m. Default: none.
	Rate         decision.Rate   `json:"rate,omitzero"`
	ApproveAbove *decision.Money `json:"approve_above,omitempty"`
	Repeats      uint16          `json:"repeats,omitempty"`
}

// Task is the job that an agent's purchases must serve.
type Task struct {
	ID     string          `json:"id"`
	Text   string          `json:"text"`
	Budget *decision.Money `json:"budget,omitempty"`
	// Categories and Counterparties each skip their check when left out.
	Categories     []string `json:"categories,omitzero"`
	Counterparties []string `json:"counterparties,omitzero"`
	// Match is enforce, the default, observe or off.
	Match string `json:"match,omitempty"`
	// ApprovalWait, if longer than the deployment's, holds for this task.
	ApprovalWait Duration `json:"approval_wait,omitzero"`
}

// Duration is a length of time, written in JSON as "24h" or as nanoseconds.
type Duration time.Duration

// MarshalText writes the duration as Go does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalJSON reads either form.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data) + "ns"
	}
	length, err := time.ParseDuration(text)
	if err != nil || length < 0 {
		return fmt.Errorf("%s is not a length of time: write it as \"90s\" or \"24h\"", data)
	}
	*d = Duration(length)
	return nil
}

// Or returns the duration, or a default if it is zero.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}
