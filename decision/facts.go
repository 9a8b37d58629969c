// Package decision holds safe4's rules: money, the four checks and the reason
// codes. It is pure. It reads no clock and does no I/O, so a decision can be
// made again from the facts in its audit entry. Every zero value denies.
package decision

import "time"

// Facts is everything that one decision rests on, grouped by where it came from.
type Facts struct {
	Time time.Time `json:"time"`
	// Principal and Service come from the configuration.
	Principal Policy  `json:"principal"`
	Service   Service `json:"operator,omitzero"`
	Request   Request `json:"request"`
	// Claims is what an agent said of a purchase that it asks about.
	Claims *Claims `json:"agent,omitzero"`
	// Seller comes from the challenge as safe4 saw it, never from the agent's copy.
	Seller  Seller  `json:"seller,omitzero"`
	Payment Payment `json:"payment,omitzero"`
	Ledger  Ledger  `json:"ledger,omitzero"`
	Match   Match   `json:"matcher,omitzero"`
	// Approvals is what humans have agreed to that bears on this purchase.
	Approvals []Waiver `json:"approvals,omitempty"`
	// Refusal is what went wrong while the facts were gathered, if anything did.
	Refusal *Refusal `json:"refusal,omitzero"`
}

// Policy is what the principal permits one agent.
type Policy struct {
	// Observe lets out what only the agent's own limits and task would refuse.
	Observe    bool        `json:"observe,omitzero"`
	Deployment Caps        `json:"deployment_limits,omitzero"`
	Limits     AgentLimits `json:"limits"`
	Task       *Task       `json:"task,omitzero"`
	// Networks holds CAIP-2 names. Empty means every network with a known asset.
	Networks           []string `json:"networks,omitempty"`
	MaxValiditySeconds int64    `json:"max_validity_seconds"`
}

// Caps are optional limits on spending.
type Caps struct {
	PerPayment *Money `json:"per_payment,omitempty"`
	// Daily is the most that may be spent in any 24 hours.
	Daily *Money `json:"daily,omitempty"`
}

// AgentLimits bound one agent, whatever its task.
type AgentLimits struct {
	PerPayment Money `json:"per_payment"`
	Daily      Money `json:"daily"`
	Rate       Rate  `json:"rate,omitzero"`
	// ApproveAbove is the amount past which a human must agree.
	ApproveAbove *Money `json:"approve_above,omitempty"`
	// Repeats is how many new payments may leave for a request that was paid
	// for, not delivered, and can still be charged.
	Repeats int `json:"repeats,omitzero"`
}

// MatchMode says what the task match may do.
type MatchMode string

// The match modes. Any other value enforces.
const (
	MatchEnforce MatchMode = "enforce"
	MatchObserve MatchMode = "observe"
	MatchOff     MatchMode = "off"
)

// Task is the job that the principal gave the agent.
type Task struct {
	ID     string `json:"id"`
	Text   string `json:"text"`
	Budget *Money `json:"budget,omitempty"`
	// Categories lists the kinds of service to buy from. Empty skips the check.
	Categories []string `json:"categories,omitempty"`
	// Hosts and Addresses are the counterparties. Both empty skips the check.
	Hosts     []string  `json:"hosts,omitempty"`
	Addresses []string  `json:"addresses,omitempty"`
	Match     MatchMode `json:"match,omitempty"`
	// Expires is in Unix milliseconds. Zero means never.
	Expires int64 `json:"expires,omitzero"`
	// ApprovalWaitSeconds is how long a challenge may wait for a human.
	ApprovalWaitSeconds int64 `json:"approval_wait_seconds,omitzero"`
}

// Service is what the operator says about the destination.
type Service struct {
	Name        string   `json:"service,omitempty"`
	Category    string   `json:"category,omitempty"`
	Description string   `json:"description,omitempty"`
	PayTo       []string `json:"pay_to,omitempty"`
	AnyPayee    bool     `json:"any_payee,omitzero"`
}

// Request is what the agent sent, and where it was really going.
type Request struct {
	Method string `json:"method,omitempty"`
	// URL has its credentials redacted.
	URL string `json:"url,omitempty"`
	// Host is the normalised host:port.
	Host       string `json:"host,omitempty"`
	BodySHA256 string `json:"body_sha256,omitempty"`
	Purpose    string `json:"purpose,omitempty"`
	// Tool is the MCP tool that is called, if any.
	Tool string `json:"tool,omitempty"`
	// Gated is set when the request itself is judged, and not a payment in it:
	// the operator's rules say that it needs a human.
	Gated bool `json:"gated,omitzero"`
}

// Claims is an agent's own account of a purchase. It can only narrow what the
// principal permits.
type Claims struct {
	// Task holds the task, categories and counterparties that the agent gave.
	Task         Task   `json:"task"`
	Purchase     string `json:"purchase"`
	Currency     string `json:"currency"`
	Counterparty string `json:"counterparty"`
	// Category counts only where the operator gives none.
	Category string `json:"service_category"`
	AgentID  string `json:"agent_id,omitempty"`
	// Ignored names the arguments that safe4 does not have.
	Ignored []string `json:"ignored_arguments,omitempty"`
}

// Waiver is a human's yes to some questions, for payments up to an amount.
type Waiver struct {
	ID     string `json:"approval_id"`
	By     string `json:"by"`
	Scope  string `json:"scope"`
	Waives []Code `json:"waives"`
	Amount Money  `json:"amount"`
}

// Seller is what the seller says is being sold.
type Seller struct {
	Description string `json:"description"`
}

// Source says how the terms of a payment are known.
type Source string

// The sources of a payment's terms.
const (
	FromOffer     Source = "offer"
	FromSignature Source = "signature"
	FromAgent     Source = "agent"
)

// Payment is the most that can move, to whom and until when. It holds no signature.
type Payment struct {
	Source Source `json:"source"`
	// Identity names the authorization as the chain does.
	Identity string   `json:"identity,omitempty"`
	Scheme   string   `json:"scheme,omitempty"`
	Method   string   `json:"method,omitempty"`
	Network  string   `json:"network,omitempty"`
	Asset    string   `json:"asset,omitempty"`
	Payer    string   `json:"payer,omitempty"`
	Payees   []string `json:"payees,omitempty"`
	// Atomic is the amount in the asset's own units, and Amount its worth.
	Atomic string `json:"atomic,omitempty"`
	Amount Money  `json:"amount"`
	// Expiry is in Unix seconds. Zero means that the scheme signs none.
	Expiry int64 `json:"expiry,omitzero"`
}

// Ledger is what had been spent before this payment.
type Ledger struct {
	DeploymentDaily Money `json:"deployment_daily"`
	AgentDaily      Money `json:"agent_daily"`
	Task            Money `json:"task"`
	// Recent counts the agent's payments within its rate's period.
	Recent int `json:"recent,omitzero"`
	// Undelivered counts payments for this same request that bought nothing and
	// can still be cashed.
	Undelivered int `json:"undelivered,omitzero"`
	// Resent means that this very authorization left before, and is counted.
	Resent bool `json:"resent,omitzero"`
	// Reused means that its identity left before, with other terms or elsewhere.
	Reused bool `json:"reused,omitzero"`
	// Prepaid is the part of the amount that is counted already, such as a
	// voucher within its channel's deposit.
	Prepaid Money `json:"prepaid,omitzero"`
	// CreditEntry is the audit entry that counted the prepaid part, when the agent
	// asked. No money has moved for it, so the caps as they are now still bind it.
	CreditEntry uint64 `json:"credit_entry,omitzero"`
	// Frozen says what an operator has frozen that bears on this payment.
	Frozen string `json:"frozen,omitempty"`
	// Revoked means that an operator has ended the task.
	Revoked bool `json:"revoked,omitzero"`
	// Pinned holds the payees first paid at this host, if a task lists the host.
	Pinned []string `json:"pinned,omitempty"`
}

// Charge is what the payment adds to the amounts spent, if it is let out.
func (f *Facts) Charge() Money {
	if f.Ledger.Resent {
		return Money{}
	}
	return f.Payment.Amount.Sub(f.Ledger.Prepaid)
}
