package firewall

import (
	"net/http"

	"golang.org/x/time/rate"

	"github.com/safe4-proxy/safe4/internal/reply"
)

// An agent in a loop must not fill the disk with refusals. Past these limits it
// is refused without a record. What is allowed is never held back by them.
const (
	RefusalBurst      = 10_000
	RefusalsPerSecond = 100
)

// refusalRates is used only in transactions, which run one at a time.
type refusalRates map[string]*rate.Limiter

func (r *refusalRates) admit(c *purchase) error {
	agent := c.request.Agent
	// A stranger has paid for the answer. A dry run is as free as a refusal.
	if agent.Stranger || c.verdict.Allowed() && c.stage != StageDryRun {
		return nil
	}
	if *r == nil {
		*r = refusalRates{}
	}
	if (*r)[agent.Name] == nil {
		(*r)[agent.Name] = rate.NewLimiter(RefusalsPerSecond, RefusalBurst)
	}
	if (*r)[agent.Name].AllowN(c.facts.Time, 1) {
		return nil
	}
	return reply.Errorf(http.StatusTooManyRequests, "TOO_MANY_REFUSALS",
		"This agent has had over %d refusals and dry runs a second for some time. Nothing was paid or recorded. The answer would be %s.", RefusalsPerSecond, c.verdict.Code)
}
