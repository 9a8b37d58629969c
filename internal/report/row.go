package report

import (
	"cmp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
)

// row is what the index keeps of one entry.
type row struct {
	sequence       uint64
	time           time.Time
	names          [fieldCount]string
	amount, charge decision.Money
	// expires is set for the issuing of a task, in Unix milliseconds.
	expires uint64

	// These are set for news of an earlier payment, and for a payment that takes
	// over what an authorization counted.
	decisionEntry uint64
	paymentID     string
	state         ledger.State
	returned      decision.Money
}

// amounts remembers the amounts that it has parsed, since prices repeat.
type amounts map[string]decision.Money

func (a amounts) read(member gjson.Result, into *decision.Money) (err error) {
	var known bool
	if *into, known = a[member.Str]; !known && member.Str != "" {
		if *into, err = decision.ParseMoney(member.Str); err == nil {
			a[strings.Clone(member.Str)] = *into
		}
	}
	return err
}

// readRow picks out the members that it needs. Decoding a whole entry would take
// several times as long, for every payment.
func readRow(line []byte, parsed amounts) (r row, err error) {
	var ruling firewall.Ruling
	var facts, checks, returned gjson.Result
	var stamp string
	for name, value := range gjson.ParseBytes(line).ForEach {
		switch name.Str {
		case "sequence_number":
			r.sequence = value.Uint()
		case "time":
			stamp = value.Str
		case "kind":
			r.names[kindField] = value.Str
		case "stage":
			r.names[stageField] = value.Str
		case "agent":
			r.names[agentField] = value.Str
		case "task_id":
			ruling.TaskID = value.Str
		case "task_context":
			ruling.TaskContext = value.Str
		case "task":
			// A freeze names its task here, and an issue describes it.
			ruling.TaskID, r.expires = cmp.Or(ruling.TaskID, value.Str), value.Get("expires").Uint()
		case "payee":
			r.names[payeeField] = value.Str
		case "decision":
			ruling.Decision = value.Str
		case "reason_code":
			ruling.ReasonCode = decision.Code(value.Str)
		case "approval_id":
			ruling.ApprovalID = value.Str
		case "checks":
			checks = value
		case "facts":
			facts = value
		case "decision_entry":
			r.decisionEntry = value.Uint()
		case "payment_id":
			r.paymentID = value.Str
		case "state":
			r.state = ledger.State(value.Str)
		case "returned":
			returned = value
		}
	}
	r.names[taskField] = BoundTask(&ruling)
	if r.time, err = time.Parse(time.RFC3339, stamp); err != nil || r.names[kindField] != KindDecision {
		return r, cmp.Or(err, parsed.read(returned, &r.returned))
	}
	// Inside a string, these quotes would be escaped.
	if strings.Contains(checks.Raw, `"observed":true`) {
		if err := json.Unmarshal([]byte(checks.Raw), &ruling.Checks); err != nil {
			return r, err
		}
	}
	entry := firewall.DecisionEntry{Stage: r.names[stageField], Ruling: ruling, Facts: &decision.Facts{}}
	err = readFacts(facts, entry.Facts, parsed)
	r.addDecision(&entry)
	return r, err
}

func readFacts(written gjson.Result, facts *decision.Facts, parsed amounts) (err error) {
	for name, group := range written.ForEach {
		switch name.Str {
		case "operator":
			facts.Service.Name = group.Get("service").Str
		case "request":
			facts.Request.Host = group.Get("host").Str
		case "payment":
			for name, value := range group.ForEach {
				switch name.Str {
				case "payees":
					for _, payee := range value.ForEach {
						facts.Payment.Payees = append(facts.Payment.Payees, payee.Str)
					}
				case "amount":
					err = parsed.read(value, &facts.Payment.Amount)
				}
			}
		case "ledger":
			facts.Ledger.Resent, facts.Ledger.CreditEntry = group.Get("resent").Bool(), group.Get("credit_entry").Uint()
			return cmp.Or(err, parsed.read(group.Get("prepaid"), &facts.Ledger.Prepaid))
		}
	}
	return err
}

func (r *row) addDecision(entry *firewall.DecisionEntry) {
	result, code := ResultOf(&entry.Ruling)
	r.names[resultField], r.names[reasonField] = string(result), string(entry.ReasonCode)
	if code != entry.ReasonCode {
		r.names[reasonField] += " " + string(code)
	}
	r.names[payeeField], r.names[serviceField] = strings.Join(entry.Facts.Payment.Payees, " "), ServiceOf(entry.Facts)
	if r.amount = entry.Facts.Payment.Amount; Spends(entry) {
		r.names[countedField], r.charge = entry.Stage, chargeOf(entry.Facts)
		r.decisionEntry, r.returned = entry.Facts.Ledger.CreditEntry, r.charge.Sub(entry.Facts.Charge())
	}
}
