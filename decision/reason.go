package decision

import "fmt"

// Code is the stable name of the reason for a decision. It is the same in the
// HTTP answer, the audit entry and the logs.
type Code string

// Reasons to allow.
const (
	TaskPurchaseMatch Code = "TASK_PURCHASE_MATCH"
	Approved          Code = "APPROVED"
	MatchNotEnforced  Code = "MATCH_NOT_ENFORCED"
	// RailNotChecked lets out a payment that is not x402, where the operator allows that.
	RailNotChecked Code = "RAIL_NOT_CHECKED"
)

// Reasons to refuse before the four checks.
const (
	Frozen                Code = "FROZEN"
	TaskExpired           Code = "TASK_EXPIRED"
	TaskRequired          Code = "TASK_REQUIRED"
	PaymentMalformed      Code = "PAYMENT_MALFORMED"
	PaymentUnsupported    Code = "PAYMENT_UNSUPPORTED"
	AssetUnknown          Code = "ASSET_UNKNOWN"
	NetworkNotAllowed     Code = "NETWORK_NOT_ALLOWED"
	SignatureInvalid      Code = "SIGNATURE_INVALID"
	SignatureUnverifiable Code = "SIGNATURE_UNVERIFIABLE"
	TermsMismatch         Code = "TERMS_MISMATCH"
	ValidityTooLong       Code = "VALIDITY_TOO_LONG"
	AuthorizationReused   Code = "AUTHORIZATION_REUSED"
	AllowanceNotAllowed   Code = "ALLOWANCE_NOT_ALLOWED"
	DestinationNotAllowed Code = "DESTINATION_NOT_ALLOWED"
	// PaymentNotRequested keeps in a payment that the server, when asked, did not want.
	PaymentNotRequested Code = "PAYMENT_NOT_REQUESTED"
)

// Reasons from the budget check.
const (
	TransactionCapExceeded      Code = "TRANSACTION_CAP_EXCEEDED"
	DailyCapExceeded            Code = "DAILY_CAP_EXCEEDED"
	AgentTransactionCapExceeded Code = "AGENT_TRANSACTION_CAP_EXCEEDED"
	AgentDailyCapExceeded       Code = "AGENT_DAILY_CAP_EXCEEDED"
	TaskBudgetExceeded          Code = "TASK_BUDGET_EXCEEDED"
	VelocityLimitExceeded       Code = "VELOCITY_LIMIT_EXCEEDED"
	ApprovalRequired            Code = "APPROVAL_REQUIRED"
	RepeatPurchase              Code = "REPEAT_PURCHASE"
)

// Reasons from the category, counterparty and task match checks.
const (
	ServiceCategoryOutsideTask Code = "SERVICE_CATEGORY_OUTSIDE_TASK"
	ServiceCategoryUnknown     Code = "SERVICE_CATEGORY_UNKNOWN"
	CounterpartyOutsideTask    Code = "COUNTERPARTY_OUTSIDE_TASK"
	PayeeChanged               Code = "PAYEE_CHANGED"
	PurchasePurposeMismatch    Code = "PURCHASE_PURPOSE_MISMATCH"
	TaskMatchUncertain         Code = "TASK_MATCH_UNCERTAIN"
)

// Refusal is a reason to stop a payment before the four checks. As an error it
// means "decided: no", where any other error means "could not decide".
type Refusal struct {
	Code Code `json:"code"`
	// Text is a sentence for a person. It never quotes a signature or a token.
	Text string `json:"text"`
}

// Refuse makes a Refusal.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Text: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Text }
