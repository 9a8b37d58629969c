package report

import (
	"cmp"
	"strings"
	"time"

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

func (a amounts) read(written []byte, into *decision.Money) (err error) {
	var known bool
	if *into, known = a[string(written)]; !known && len(written) > 0 {
		if *into, err = decision.ParseMoney(string(written)); err == nil {
			a[string(written)] = *into
		}
	}
	return err
}

// readRow picks out the members that it needs. Decoding a whole entry would take
// ten times as long, for every payment.
func readRow(line entryText, parsed amounts) (r row, err error) {
	r.sequence = line.number(`"sequence_number":`)
	line = line.after(`"format":`)
	if r.time, err = time.Parse(time.RFC3339, line.text(`"time":`)); err != nil {
		return r, err
	}
	r.names[kindField] = line.text(`"kind":`)
	if r.names[kindField] == KindDecision {
		return r, r.readDecision(line, parsed)
	}
	ruling := firewall.Ruling{TaskID: line.text(`"task_id":`)}
	r.names[agentField] = line.text(`"agent":`)
	if r.isNews() {
		r.names[taskField] = ruling.TaskID
		r.decisionEntry, r.paymentID, r.state = line.number(`"decision_entry":`), line.text(`"payment_id":`), ledger.State(line.text(`"state":`))
		return r, parsed.read(line.quoted(`"returned":`), &r.returned)
	}
	// A freeze names its task, and an issue describes it.
	ruling.TaskID, ruling.TaskContext = cmp.Or(ruling.TaskID, line.text(`"task":`)), line.text(`"task_context":`)
	r.expires = line.after(`"task":{`).number(`"expires":`)
	r.names[stageField], r.names[payeeField], r.names[taskField] = line.text(`"stage":`), line.text(`"payee":`), BoundTask(&ruling)
	return r, nil
}

// isNews reports whether the entry tells of an earlier payment.
func (r *row) isNews() bool {
	return r.names[kindField] == "outcome" || r.names[kindField] == "reconciliation"
}

// readDecision follows the order of firewall.DecisionEntry and decision.Facts.
func (r *row) readDecision(line entryText, parsed amounts) error {
	start, line := line.cut(`"checks":`)
	checks, line := line.cut(`"task_context":`)
	rest, line := line.cut(`"facts":`)
	entry := firewall.DecisionEntry{Stage: start.text(`"stage":`), Facts: &decision.Facts{}, Ruling: firewall.Ruling{
		Decision: start.text(`"decision":`), ReasonCode: decision.Code(start.text(`"reason_code":`)),
		TaskID: checks.text(`"task_id":`), TaskContext: rest.text(`"task_context":`), ApprovalID: rest.text(`"approval_id":`),
	}}
	r.names[stageField], r.names[agentField], r.names[taskField] = entry.Stage, start.text(`"agent":`), BoundTask(&entry.Ruling)
	if checks.after(`"observed":`) != nil {
		if err := checks.decode(`"checks":`, &entry.Checks); err != nil {
			return err
		}
	}

	facts := entry.Facts
	configured, line := line.after(`"max_validity_seconds":`).cut(`"request":{`)
	request, line := line.cut(`"payment":{`)
	payment, spent := line.cut(`"ledger":{`)
	spent, _ = spent.cut(`"matcher":{`)
	facts.Service.Name, facts.Request.Host = configured.text(`"service":`), request.text(`"host":`)
	facts.Payment.Payees = payment.texts(`"payees":`)
	facts.Ledger.Resent, facts.Ledger.CreditEntry = spent.after(`"resent":true`) != nil, spent.number(`"credit_entry":`)
	err := cmp.Or(parsed.read(payment.quoted(`"amount":`), &facts.Payment.Amount), parsed.read(spent.quoted(`"prepaid":`), &facts.Ledger.Prepaid))
	r.addDecision(&entry)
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
