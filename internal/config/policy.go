package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/x402"
)

const defaultMaxValidity, defaultApprovalExpiry = 24 * time.Hour, 24 * time.Hour

// Policy is a checked Config, in the form that requests are judged by. It does
// not change once the firewall runs.
type Policy struct {
	// Hash names these rules in audit entries. No secret goes into it.
	Hash     string
	Agents   map[string]*Principal
	Services Services
	Reader   *x402.Reader
	Private  []netip.Prefix
	Tokens   Tokens
	// ApprovalWait and ApprovalExpiry are as in Config.
	ApprovalWait, ApprovalExpiry time.Duration
	// pinnedHosts holds the host patterns that some task lists.
	pinnedHosts netguard.Hosts
	taskIDs     map[string]bool
}

// Principal is an agent with the rules that bind it.
type Principal struct {
	Name  string
	Rules decision.Policy
	// Issued is set when the task was issued at run time, and can be revoked.
	Issued bool `json:"-"`
	// Stranger is set for a wallet that buys decisions. It shares nothing with the deployment.
	Stranger bool `json:"-"`
}

// Expand replaces the placeholders in a secret.
type Expand func(text string) (string, error)

// Compile checks the configuration. Each error says what to change. With a nil
// expand it reads no secret, and the policy then knows no token.
func (c *Config) Compile(expand Expand) (*Policy, error) {
	policy := &Policy{Agents: map[string]*Principal{}, Tokens: newTokens(), pinnedHosts: netguard.Hosts{}, taskIDs: map[string]bool{}}
	policy.ApprovalWait, policy.ApprovalExpiry = c.ApprovalWait.Or(0), c.ApprovalExpiry.Or(defaultApprovalExpiry)
	shared := decision.Policy{Deployment: c.Limits, MaxValiditySeconds: int64(c.MaxValidity.Or(defaultMaxValidity).Seconds())}
	assets, err := compileEach(c.Assets, Asset.compile)
	if err != nil {
		return nil, err
	}
	if policy.Reader, err = x402.NewReader(assets); err != nil {
		return nil, err
	}
	if shared.Networks, err = compileList("networks", c.Networks, ParseNetwork); err != nil {
		return nil, err
	}
	if policy.Private, err = compileEach(c.AllowPrivate, netguard.ParsePrefix); err != nil {
		return nil, fmt.Errorf("allow_private: %w", err)
	}
	for _, agent := range c.Agents {
		if err := policy.addAgent(agent, shared, expand); err != nil {
			return nil, agent.Source.Blame(fmt.Errorf("agent %s: %w", agent.Name, err))
		}
	}
	if policy.Services, err = compileServices(c.Services, policy.Agents, expand); err != nil {
		return nil, err
	}
	for _, operator := range c.Operators {
		if err := policy.Tokens.addOperator(operator, expand); err != nil {
			return nil, operator.Source.Blame(fmt.Errorf("operator %s: %w", operator.Name, err))
		}
	}
	rules, err := json.Marshal([]any{policy.Agents, policy.Services.all, assets, policy.Private})
	sum := sha256.Sum256(rules)
	policy.Hash = hex.EncodeToString(sum[:])
	return policy, err
}

// PinsPayee reports whether a host:port stands for the payee first paid there.
func (p *Policy) PinsPayee(host string) bool { return p.pinnedHosts.Has(host) }

// HasTask reports whether some agent's block has a task with this id.
func (p *Policy) HasTask(id string) bool { return p.taskIDs[id] }

func (p *Policy) addAgent(agent Agent, shared decision.Policy, expand Expand) error {
	if p.Agents[agent.Name] != nil {
		return errors.New("it is defined twice: merge the two blocks, or rename one")
	}
	principal, err := agent.compile(shared)
	if err != nil {
		return err
	}
	p.Agents[agent.Name] = principal
	if task := principal.Rules.Task; task != nil {
		p.taskIDs[task.ID] = true
		p.pinnedHosts.Add(task.Hosts...)
	}
	if agent.Token == nil || expand == nil {
		return nil
	}
	token, err := expand(*agent.Token)
	if err != nil {
		return fmt.Errorf("token: %w", err)
	}
	return p.Tokens.AddAgent(principal, token)
}

// ParseNetwork reads a network's v1 or CAIP-2 name, and returns the latter.
func ParseNetwork(name string) (string, error) {
	network, err := x402.ParseNetwork(name)
	return string(network), err
}

func (a Asset) compile() (x402.Asset, error) {
	network, networkErr := x402.ParseNetwork(a.Network)
	address, addressErr := x402.ParseAddress(a.Address)
	err := cmp.Or(networkErr, addressErr)
	if err == nil && (a.Decimals == nil || a.USD == nil || a.USD.IsZero()) {
		err = errors.New("it needs decimals, such as `decimals 6`, and a price above zero, such as `usd 1`")
	}
	if err != nil {
		return x402.Asset{}, a.Source.Blame(fmt.Errorf("asset %s: %w", a.Address, err))
	}
	return x402.Asset{Network: network, Address: address, Decimals: *a.Decimals, USD: *a.USD, Name: plainSpaces.Replace(a.Name), Version: a.Version}, nil
}

func compileEach[In, Out any](items []In, compile func(In) (Out, error)) ([]Out, error) {
	var compiled []Out
	for _, item := range items {
		out, err := compile(item)
		if err != nil {
			return nil, err
		}
		compiled = append(compiled, out)
	}
	return compiled, nil
}

// maxListLength keeps audit entries, which repeat the lists, small.
const maxListLength = 256

// compileList reads a list whose absence switches a check off. One that is
// there and empty must not do the same.
func compileList[Out any](name string, items []string, compile func(string) (Out, error)) ([]Out, error) {
	switch {
	case items != nil && len(items) == 0:
		return nil, fmt.Errorf("%s is empty: list some, or leave it out to skip that check", name)
	case len(items) > maxListLength:
		return nil, fmt.Errorf("%s has %d items, and the limit is %d", name, len(items), maxListLength)
	}
	compiled, err := compileEach(items, compile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return compiled, nil
}
