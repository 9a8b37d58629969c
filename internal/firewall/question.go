package firewall

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// Limits on a Question, beside config.MaxTextBytes for its three texts.
const (
	MaxNameBytes = 512
	MaxListItems = 100
)

// Question is an agent's account of a purchase that it means to make.
type Question struct {
	Task, Purchase, Purpose string
	Amount                  decision.Money
	Currency                string
	// Counterparty is an address, a host, a URL or a name.
	Counterparty, Category string
	// A nil list narrows nothing. An empty one is an error.
	AllowedCategories, AllowedCounterparties []string
	// TaskID and AgentID are recorded, and select nothing.
	TaskID, AgentID string
	DryRun          bool

	// Key makes a repeat of the same question return the same decision.
	Key string `json:"-"`
	// Fee is what was paid for the decision, if anything.
	Fee *Fee `json:"-"`
	// Uncashed is the identity of a payment that came with the question, and was not needed.
	Uncashed string `json:"-"`
	Door     string `json:"-"`
	// Ignored names the unknown arguments that came with it.
	Ignored []string `json:"-"`
}

// Check names the first field that is not valid.
func (q *Question) Check() error {
	type field struct {
		name  string
		texts []string
		limit int
	}
	for _, f := range []field{
		{"task", []string{q.Task}, config.MaxTextBytes}, {"purchase", []string{q.Purchase}, config.MaxTextBytes},
		{"purchase_purpose", []string{q.Purpose}, config.MaxTextBytes}, {"counterparty", []string{q.Counterparty}, MaxNameBytes},
		{"service_category", []string{q.Category}, MaxNameBytes}, {"task_id", []string{q.TaskID}, MaxNameBytes},
		{"agent_id", []string{q.AgentID}, MaxNameBytes}, {"currency", []string{q.Currency}, MaxNameBytes},
		{"Idempotency-Key", []string{q.Key}, MaxNameBytes}, {"allowed_service_categories", q.AllowedCategories, MaxNameBytes},
		{"allowed_counterparties", q.AllowedCounterparties, MaxNameBytes},
	} {
		if f.texts != nil && len(f.texts) == 0 {
			return reply.Invalid("%s is empty, which would allow nothing. List what is allowed, or leave it out if it is optional.", f.name)
		} else if len(f.texts) > MaxListItems {
			return reply.Invalid("%s has %d items, and the limit is %d.", f.name, len(f.texts), MaxListItems)
		}
		for _, text := range f.texts {
			if len(text) > f.limit {
				return reply.Invalid("%s has %d bytes, and the limit is %d.", f.name, len(text), f.limit)
			}
		}
	}
	decimals, known := x402.DollarDecimals(q.Currency)
	_, fraction, _ := strings.Cut(q.Amount.String(), ".")
	switch {
	case strings.TrimSpace(q.Purchase) == "":
		return reply.Invalid("purchase is empty: say what is being bought.")
	case strings.TrimSpace(q.Counterparty) == "":
		return reply.Invalid("counterparty is empty: give the seller's address, host or name.")
	case !known:
		return reply.Invalid("currency %.20q is not known: use USD, or a dollar stablecoin such as USDC.", q.Currency)
	case len(fraction) > int(decimals):
		return reply.Invalid("amount %s is too precise: %s has %d decimals.", q.Amount, strings.TrimSpace(q.Currency), decimals)
	}
	return nil
}

// CheckUnbound is Check for a caller whose only task is the question's.
func (q *Question) CheckUnbound() error {
	if strings.TrimSpace(q.Task) == "" {
		return reply.Invalid("task is empty: say what the purchase is for.")
	}
	return q.Check()
}

// Fingerprint is equal for questions that ask the same.
func (q *Question) Fingerprint() string {
	text, _ := json.Marshal(q, jsontext.AllowInvalidUTF8(true)) // strings and money always encode
	return store.HashedKey("", string(text))
}

// party is a counterparty as an agent wrote it: a place, or else a payee.
type party struct {
	// host is a host pattern. scheme, path and target are set for a URL.
	host, scheme, path, target string
	// payee is a canonical address, or a name in lower case.
	payee string
}

func parseParty(text string) party {
	text = strings.TrimSpace(text)
	if link, err := url.Parse(text); err == nil && (link.Scheme == "http" || link.Scheme == "https") {
		if host, err := netguard.Authority(link.Host, link.Scheme); err == nil {
			return party{host: host, scheme: link.Scheme, path: link.Path, target: link.RequestURI()}
		}
	}
	place, _, _ := strings.Cut(text, "?")
	first, path, _ := strings.Cut(place, "/")
	known, err := config.ParseCounterparty(first)
	if err == nil && known.Host != "" {
		return party{host: known.Host, path: "/" + path}
	}
	return party{payee: cmp.Or(known.Address, strings.ToLower(strings.Join(strings.Fields(redact.Parameters(text)), " ")))}
}

// hasPathOf reports whether another's path is this one's, or below it.
func (p party) hasPathOf(other party) bool {
	prefix := strings.TrimSuffix(netguard.CleanPath(p.path), "/")
	return prefix == "" || strings.HasPrefix(netguard.CleanPath(other.path)+"/", prefix+"/")
}

// claims is the question as it is judged and recorded.
func (q *Question) claims() *decision.Claims {
	claims := &decision.Claims{
		Task:     decision.Task{ID: recorded(q.TaskID), Text: strings.TrimSpace(redact.Text(q.Task)), Categories: q.AllowedCategories},
		Purchase: redact.Text(q.Purchase), Currency: q.Currency, Category: strings.TrimSpace(q.Category), AgentID: recorded(q.AgentID),
		Ignored: q.Ignored,
	}
	who := parseParty(q.Counterparty)
	switch {
	case who.scheme != "":
		claims.Counterparty = redact.URL((&Request{Scheme: who.scheme, Host: who.host, Target: who.target}).url())
	case who.host != "":
		claims.Counterparty = redact.URL(strings.TrimSpace(q.Counterparty))
	default:
		claims.Counterparty = redact.Parameters(strings.TrimSpace(q.Counterparty))
	}
	for _, text := range q.AllowedCounterparties {
		switch allowed := parseParty(text); {
		case allowed.host == "":
			claims.Task.Addresses = append(claims.Task.Addresses, allowed.payee)
		case allowed.hasPathOf(who):
			claims.Task.Hosts = append(claims.Task.Hosts, seller(allowed.host))
		default:
			// Sellers can share a host. With its path, this one is recorded and matches nothing.
			claims.Task.Hosts = append(claims.Task.Hosts, seller(allowed.host)+redact.Text(netguard.CleanPath(allowed.path)))
		}
	}
	return claims
}
