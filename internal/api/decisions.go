package api

import (
	"context"
	"net/http"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/selling"
)

const authorizeDescription = `Ask before you pay for anything. Call this once for each purchase, before you sign or send its payment. ` +
	`It checks the budget, the service's category, the counterparty, and whether the purchase serves your task. ` +
	`Pay only if the decision is ALLOW, which counts the amount against your budget. ` +
	`On DENY, do not pay, and do not reword the request to get past the check: tell the user the reason, or find a purchase that fits the task. ` +
	`A DENY with an approval_id means that a human has been asked: send the same request again once it is approved. ` +
	`If the answer asks for payment, this server sells its decisions: pay one of the x402 offers, and send the same request again with that payment.`

func (s *Server) decisionOperations() []*Operation {
	return []*Operation{
		Define(Operation{
			Route: "POST " + authorizePath, Tool: "safe4_authorize", Title: "Authorize a purchase", Description: authorizeDescription,
			Sold: true, Tolerant: true, Keyed: true, Envelope: "decision",
		}, s.authorize),
		Define(Operation{
			Route: "GET /v1/budget", Tool: "safe4_budget", Title: "Task and budget", Tolerant: true, ReadOnly: true, Idempotent: true,
			Description: "Shows your task, your limits and what is left to spend, in dollars. Call it to plan purchases, or after a DENY about a cap. It costs nothing.",
		}, func(ctx context.Context, call *Call, _ *struct{}) (*firewall.Budget, error) {
			return s.Firewall.Budget(ctx, call.Agent)
		}),
		Define(Operation{
			Route: "GET /v1/approvals/{id}", Title: "State of a held purchase",
			Description: "Shows whether a human has answered. Once the status is approved, send the same purchase again.",
		}, s.approval),
	}
}

type authorizeArguments struct {
	Task                  string  `json:"task" jsonschema:"What you were asked to do, in the user's words. If your token has a task, that one governs and this can only narrow it."`
	Purchase              string  `json:"purchase" jsonschema:"What is being bought, as the seller describes it."`
	Purpose               string  `json:"purchase_purpose" jsonschema:"Why the task needs it."`
	Amount                amount  `json:"amount" jsonschema:"The price, such as \"0.50\"."`
	Currency              string  `json:"currency" jsonschema:"USD, or a dollar stablecoin such as USDC."`
	Counterparty          string  `json:"counterparty" jsonschema:"Who is paid: a wallet address, a host or a URL."`
	Category              string  `json:"service_category" jsonschema:"The kind of service, such as market-data."`
	AllowedCategories     list    `json:"allowed_service_categories" jsonschema:"The kinds of service that the task permits."`
	AllowedCounterparties list    `json:"allowed_counterparties,omitzero" jsonschema:"The addresses and hosts that the task permits. If it names none, leave this out: an empty list is an error."`
	Payment               payment `json:"payment,omitzero" jsonschema:"An x402 payment for this decision, as base64 or an object. Only a caller with no token pays."`
	DryRun                bool    `json:"dry_run,omitzero" jsonschema:"Decide, and count nothing against the budget."`
	TaskID                string  `json:"task_id,omitzero" jsonschema:"Your own name for the task. It is only recorded."`
	AgentID               string  `json:"agent_id,omitzero" jsonschema:"Your own name. It is only recorded."`
}

// decided is embedded under this name, since its own would hide its member Decision.
type decided = firewall.Decision

type authorization struct {
	decided
	Ignored []string `json:"ignored_arguments,omitempty" jsonschema:"Arguments that safe4 does not have. They played no part in the decision."`
}

func (s *Server) authorize(ctx context.Context, call *Call, in *authorizeArguments) (*authorization, error) {
	// A name such as "Acme, Inc." is no list.
	if whole, _ := unquote(call.Arguments["allowed_counterparties"]); len(in.AllowedCounterparties) > 1 && whole == in.Counterparty {
		in.AllowedCounterparties = list{whole}
	}
	made, err := s.decide(ctx, call, in)
	if err != nil {
		return nil, err
	}
	return &authorization{*made, call.Ignored}, nil
}

func (s *Server) decide(ctx context.Context, call *Call, in *authorizeArguments) (*firewall.Decision, error) {
	question := &firewall.Question{
		Task: in.Task, Purchase: in.Purchase, Purpose: in.Purpose, Amount: in.Amount.dollars, Currency: in.Currency,
		Counterparty: in.Counterparty, Category: in.Category, AllowedCategories: in.AllowedCategories, AllowedCounterparties: in.AllowedCounterparties,
		TaskID: in.TaskID, AgentID: in.AgentID, DryRun: in.DryRun, Key: call.IdempotencyKey(), Door: call.Door, Ignored: call.Ignored,
	}
	copies := call.paymentCopies(in.Payment)
	if call.Agent == nil {
		return s.sell(ctx, call, question, copies)
	}
	if len(copies) > 0 {
		question.Uncashed = "unreadable"
		if _, signed, err := selling.Identify(ctx, s.Firewall.Policy.Reader, copies); err == nil {
			question.Uncashed = signed.Identity
		}
	}
	return s.Firewall.Authorize(ctx, call.Agent, question)
}

type approvalArguments struct {
	ID   string `json:"id" jsonschema:"The approval_id of a decision."`
	Wait wait   `json:"wait,omitzero" jsonschema:"How long to wait for an answer, such as 30s. At most 50s."`
}

// approvalView is an approval without what only safe4 and its operators need.
type approvalView struct {
	ID          string           `json:"id"`
	Kind        approval.Kind    `json:"kind"`
	Status      approval.Status  `json:"status" jsonschema:"pending, approved, used, rejected, cancelled or expired."`
	TaskID      string           `json:"task_id,omitempty"`
	Destination string           `json:"destination"`
	Description string           `json:"description,omitempty"`
	Payees      []string         `json:"payees,omitempty"`
	Amount      decision.Money   `json:"amount,omitzero"`
	Reasons     []decision.Check `json:"reasons"`
	Scope       string           `json:"scope,omitempty"`
	CreatedAt   time.Time        `json:"created_at"`
	ExpiresAt   time.Time        `json:"expires_at"`
	DecidedAt   time.Time        `json:"decided_at,omitzero"`
}

func (s *Server) approval(ctx context.Context, call *Call, in *approvalArguments) (*approvalView, error) {
	// Whose it is comes first, or the length of the wait would show that it exists.
	held, err := s.Firewall.AwaitApproval(ctx, in.ID, 0)
	if err != nil && reply.AsError(err).Status != http.StatusNotFound {
		return nil, err
	}
	var task string
	if bound := call.Agent.Rules.Task; bound != nil {
		task = bound.ID
	}
	if held == nil || held.Agent != call.Agent.Name || held.TaskID != task {
		return nil, reply.Errorf(http.StatusNotFound, "NOT_FOUND", "This token has no approval %.80q.", in.ID)
	}
	if held, err = s.Firewall.AwaitApproval(ctx, in.ID, time.Duration(in.Wait)); err != nil {
		return nil, err
	}
	return &approvalView{
		held.ID, held.Kind, held.Status, held.TaskID, held.Destination, held.Description, held.Payees,
		held.Amount, held.Reasons, held.Scope, held.CreatedAt, held.ExpiresAt, held.DecidedAt,
	}, nil
}
