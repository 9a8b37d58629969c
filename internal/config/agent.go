package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/x402"
)

// Limits on the text that a principal writes.
const (
	MaxTextBytes     = 8 << 10
	maxCategoryBytes = 100
	maxNameBytes     = 64
)

var (
	defaultPerPayment = decision.MustMoney("1")
	defaultDaily      = decision.MustMoney("10")

	namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	// No host without a dot looks like an EVM or Solana address.
	addressPattern = regexp.MustCompile(`^(0[xX][^.:/]*|[A-Za-z0-9]{32,})$`)
)

// The choices for an agent's mode and a task's match, the default first.
var (
	AgentModes = []string{"enforce", "observe"}
	MatchModes = []string{string(decision.MatchEnforce), string(decision.MatchObserve), string(decision.MatchOff)}
)

// CheckName checks the name of an agent, a task or an operator.
func CheckName(name string) error {
	if len(name) > maxNameBytes || !namePattern.MatchString(name) {
		return fmt.Errorf("%.80q cannot be a name: use up to %d letters, digits, dots, dashes and underscores", name, maxNameBytes)
	}
	return nil
}

// Choose checks a choice. The empty one is the first of the choices.
func Choose(choice string, choices []string) (string, error) {
	choice = cmp.Or(strings.ToLower(choice), choices[0])
	if !slices.Contains(choices, choice) {
		return "", fmt.Errorf("%.80q is not a choice: use %s", choice, strings.Join(choices, " or "))
	}
	return choice, nil
}

func (a Agent) compile(rules decision.Policy) (*Principal, error) {
	mode, err := Choose(a.Mode, AgentModes)
	if err := cmp.Or(CheckName(a.Name), err); err != nil {
		return nil, err
	}
	rules.Observe = mode == "observe"
	rules.Limits = decision.AgentLimits{
		PerPayment:   *cmp.Or(a.Limits.PerPayment, &defaultPerPayment),
		Daily:        *cmp.Or(a.Limits.Daily, &defaultDaily),
		Rate:         a.Limits.Rate,
		ApproveAbove: a.Limits.ApproveAbove,
		Repeats:      int(a.Limits.Repeats),
	}
	if a.Task != nil {
		if rules.Task, err = a.Task.Compile(); err != nil {
			return nil, fmt.Errorf("task %s: %w", a.Task.ID, err)
		}
	}
	return &Principal{Name: a.Name, Rules: rules}, nil
}

// strangerPrefix starts no agent's name, since those have no colon.
const strangerPrefix = "wallet:"

// IsStranger reports whether a recorded agent is a paying wallet.
func IsStranger(agent string) bool { return strings.HasPrefix(agent, strangerPrefix) }

// Stranger makes the principal for a paying wallet.
func Stranger(wallet string, perPayment, daily decision.Money) *Principal {
	return &Principal{Name: strangerPrefix + wallet, Stranger: true, Rules: decision.Policy{
		Deployment: decision.Caps{PerPayment: &perPayment, Daily: &daily},
		Limits:     decision.AgentLimits{PerPayment: perPayment, Daily: daily},
	}}
}

// Compile checks a task.
func (t *Task) Compile() (*decision.Task, error) {
	mode, modeErr := Choose(t.Match, MatchModes)
	categories, categoriesErr := compileList("categories", t.Categories, ParseCategory)
	counterparties, counterpartiesErr := compileList("counterparties", t.Counterparties, ParseCounterparty)
	if err := cmp.Or(CheckName(t.ID), modeErr, categoriesErr, counterpartiesErr); err != nil {
		return nil, err
	}
	task := &decision.Task{ID: t.ID, Text: tidy(t.Text), Budget: t.Budget, Categories: categories, Match: decision.MatchMode(mode)}
	task.ApprovalWaitSeconds = int64(time.Duration(t.ApprovalWait).Seconds())
	switch {
	case task.Text == "" && task.Match != decision.MatchOff:
		return nil, errors.New(`it has no text to match purchases against: add text "what the agent was asked to do"`)
	case len(task.Text) > MaxTextBytes:
		return nil, fmt.Errorf("its text has %d bytes, and the limit is %d", len(task.Text), MaxTextBytes)
	}
	for _, counterparty := range counterparties {
		if counterparty.Address != "" {
			task.Addresses = append(task.Addresses, counterparty.Address)
		} else {
			task.Hosts = append(task.Hosts, counterparty.Host)
		}
	}
	return task, nil
}

// ParseCategory checks the name of a category.
func ParseCategory(name string) (string, error) {
	name = tidy(name)
	if decision.SameCategory(name, "") || len(name) > maxCategoryBytes {
		return "", fmt.Errorf("%.80q cannot be a category: use a few words, such as market-data", name)
	}
	return name, nil
}

// Counterparty is a canonical address, or else a host pattern.
type Counterparty struct{ Address, Host string }

// ParseCounterparty reads an address or a host.
func ParseCounterparty(text string) (counterparty Counterparty, err error) {
	if text = strings.TrimSpace(text); addressPattern.MatchString(text) {
		counterparty.Address, err = x402.ParseAddress(text)
	} else {
		counterparty.Host, err = netguard.ParsePattern(text)
	}
	return counterparty, err
}
