package firewall

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/x402"
)

// maxRecordedText bounds each text of an agent or a seller in an audit entry.
const maxRecordedText = 4 << 10

// gatewayValidity is the life allowed to methods that cannot sign a short one.
const gatewayValidity = 8 * 24 * time.Hour

// Request is what an agent asks of a seller, as safe4 itself saw it.
type Request struct {
	Agent *config.Principal
	// Door names the way in, for the audit entry.
	Door   string
	Method string
	Scheme string
	// Host is the normalised host:port that the request really goes to.
	Host string
	// Target is the path and query as sent, and Path the decoded path.
	Target string
	Path   string
	// Purpose is the agent's own claim. It can only count against the purchase.
	Purpose string
	// BodySHA256 is empty when there is no body. BodyStart is its first bytes.
	BodySHA256 string
	BodyStart  string
	// Tool is the MCP tool that is called, if any. The body is then its arguments.
	Tool string
}

// Key is equal for requests of one agent that ask for the same thing.
func (r *Request) Key() string {
	return r.Agent.Name + " " + r.Method + " " + r.url() + " " + r.BodySHA256 + " " + r.Tool
}

func (r *Request) url() string {
	if r.Scheme == "" {
		return ""
	}
	return r.Scheme + "://" + strings.TrimSuffix(r.Host, ":"+netguard.DefaultPort(r.Scheme)) + r.Target
}

// seller names a host:port the same over HTTP and HTTPS.
func seller(hostPort string) string {
	if host, port, _ := net.SplitHostPort(hostPort); port == "80" || port == "443" {
		return host
	}
	return hostPort
}

// The stages at which a decision is made.
const (
	// StageRequest is about a request as such, with no payment that could be read.
	StageRequest   = "request"
	StageChallenge = "challenge"
	StagePayment   = "payment"
	// StageAuthorize is an agent's question, and StageDryRun one that counts nothing.
	StageAuthorize = "authorize"
	StageDryRun    = "dry_run"
)

// purchase is one decision in the making.
type purchase struct {
	request *Request
	stage   string
	account ledger.Account
	// terms is nil when no offer or payment could be read.
	terms    *x402.Terms
	attempts ledger.Attempts
	// pins is set when the host stands for the payee first paid there.
	pins    bool
	channel ledger.Channel
	credit  *ledger.Credit
	// asked is set when an agent asks, and nothing is signed.
	asked *asked
	// bound holds the approvals for this same purchase. held is the one that the
	// answer names, and opened is set if this decision opened it.
	bound  []*approval.Approval
	held   *approval.Approval
	opened bool

	began   time.Time
	facts   decision.Facts
	verdict decision.Verdict
	entry   *DecisionEntry
}

func (f *Firewall) open(request *Request, stage string) *purchase {
	rules := &request.Agent.Rules
	c := &purchase{request: request, stage: stage, account: accountOf(request.Agent), began: time.Now()}
	c.facts = decision.Facts{
		Time:      f.Time(),
		Principal: *rules,
		Service:   f.Policy.Services.Find(request.Host, request.Path),
		Request: decision.Request{
			Method:     request.Method,
			URL:        redact.Shorten(redact.URL(request.url()), maxRecordedText),
			Host:       request.Host,
			BodySHA256: request.BodySHA256,
			Purpose:    recorded(request.Purpose),
			Tool:       recorded(request.Tool),
		},
	}
	listed := f.Policy.PinsPayee(request.Host) || request.Agent.Issued && decision.AnyHostMatches(rules.Task.Hosts, request.Host)
	c.pins = listed && !c.facts.Service.AnyPayee && c.facts.Service.PayTo == nil
	return c
}

func accountOf(agent *config.Principal) ledger.Account {
	account := ledger.Account{Agent: agent.Name, RatePeriod: agent.Rules.Limits.Rate.Period, Apart: agent.Stranger}
	if task := agent.Rules.Task; task != nil {
		account.Task = task.ID
	}
	return account
}

func recorded(text string) string { return redact.Shorten(redact.Text(text), maxRecordedText) }

// setTerms adds what is offered or signed.
func (c *purchase) setTerms(terms *x402.Terms, source decision.Source) {
	c.terms, c.attempts = terms, ledger.AttemptsAt(c.account, c.request.Key(), thisRun)
	c.facts.Payment = decision.Payment{
		Source:   source,
		Identity: terms.Identity,
		Scheme:   terms.Scheme,
		Method:   terms.Method,
		Network:  string(terms.Asset.Network),
		Asset:    terms.Asset.Address,
		Payer:    terms.Payer,
		Payees:   terms.Payees,
		Atomic:   terms.Amount.Dec(),
		Amount:   terms.Value(),
	}
	if !terms.Expiry.IsZero() {
		c.facts.Payment.Expiry = terms.Expiry.Unix()
	}
	if terms.MinValidity() > 0 {
		c.allowGatewayValidity()
	}
}

func (c *purchase) allowGatewayValidity() {
	limit := &c.facts.Principal.MaxValiditySeconds
	*limit = max(*limit, int64(gatewayValidity.Seconds()))
}

// score adds what the seller says is sold, and how well that serves the task.
// It can be slow, so it runs outside the transaction.
func (f *Firewall) score(ctx context.Context, c *purchase, description string) {
	c.facts.Seller.Description = recorded(description)
	task := c.facts.Principal.Task
	if decision.Screen(&c.facts) != nil || task.Match == decision.MatchOff {
		return
	}
	c.facts.Match = f.Matcher.Match(ctx, c.matchInput(description))
}

func (c *purchase) matchInput(description string) match.Input {
	task, request := c.facts.Principal.Task, &c.facts.Request
	return match.Input{
		Agent: c.account.Agent, Task: task.Text, Categories: task.Categories, Listed: c.facts.Service.Description, Purchase: description,
		URL: request.URL, Tool: request.Tool, Purpose: request.Purpose, Body: redact.Text(c.request.BodyStart),
	}
}
