package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
)

// Summary is an audit entry of any kind, as one line of a list.
type Summary struct {
	Sequence      uint64
	Time          time.Time
	Kind          string
	Agent, TaskID string
	// What is the purchase, or else the entry's other members.
	What string

	// These are set for a decision. Amount is nil if none could be read.
	Result     Result
	Code       decision.Code
	Stage      string
	Amount     *decision.Money
	Service    string
	ApprovalID string
}

// framing lists the members that Summary has fields for, or that say nothing to a person.
var framing = []string{"sequence_number", "previous_hash", "entry_hash", "format", "time", "kind", "agent", "task_id", "payment_id", "since"}

// Summarize reads a line of the chain.
func Summarize(line []byte) (Summary, error) {
	members := gjson.ParseBytes(line)
	s := Summary{
		Sequence: members.Get("sequence_number").Uint(), Time: members.Get("time").Time(), Kind: members.Get("kind").Str,
		Agent: members.Get("agent").Str, TaskID: members.Get("task_id").Str,
	}
	if s.Kind != KindDecision {
		var parts []string
		for name, value := range members.ForEach {
			if value.IsObject() {
				value = value.Get("text")
			}
			if value.Exists() && !value.IsArray() && !slices.Contains(framing, name.Str) {
				parts = append(parts, name.Str+": "+value.String())
			}
		}
		s.What = strings.Join(parts, ", ")
		return s, nil
	}
	entry, _, err := firewall.ReadDecision(line)
	if entry == nil {
		return s, err
	}
	facts := entry.Facts
	s.Result, s.Code = ResultOf(&entry.Ruling)
	s.Stage, s.Service, s.ApprovalID = entry.Stage, ServiceOf(facts), entry.ApprovalID
	s.What = cmp.Or(PurchaseOf(facts), strings.TrimSpace(facts.Request.Method+" "+facts.Request.URL))
	if facts.Payment.Source != "" {
		s.Amount = &facts.Payment.Amount
	}
	return s, nil
}

// PurchaseOf says what was being bought, in the seller's words or else the agent's.
func PurchaseOf(facts *decision.Facts) string {
	if facts.Claims != nil {
		return facts.Claims.Purchase
	}
	return cmp.Or(facts.Seller.Description, facts.Service.Description)
}
