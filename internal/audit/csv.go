package audit

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/decision"
)

var csvHeader = []string{
	"sequence_number", "time", "kind", "stage", "agent", "task_id", "decision", "reason_code", "reason",
	"amount", "network", "payee", "url", "description", "payment_id", "state", "transaction", "previous_hash", "entry_hash",
}

// csvRow is the part of an entry that a spreadsheet shows.
type csvRow struct {
	Link       `json:",inline"`
	Time       string `json:"time"`
	Kind       string `json:"kind"`
	Stage      string `json:"stage"`
	Agent      string `json:"agent"`
	TaskID     string `json:"task_id"`
	Decision   string `json:"decision"`
	ReasonCode string `json:"reason_code"`
	Reason     string `json:"reason"`
	Facts      struct {
		Request decision.Request `json:"request"`
		Seller  decision.Seller  `json:"seller"`
		Payment decision.Payment `json:"payment"`
	} `json:"facts"`
	PaymentID   string `json:"payment_id"`
	State       string `json:"state"`
	Transaction string `json:"transaction"`
}

// CSV writes entries as rows for a spreadsheet. Only JSON Lines can be verified.
type CSV struct{ rows *csv.Writer }

// NewCSV starts a table.
func NewCSV(to io.Writer) *CSV {
	table := &CSV{csv.NewWriter(to)}
	_ = table.rows.Write(csvHeader) // the writer keeps the error for Flush
	return table
}

// Add writes one entry.
func (c *CSV) Add(line []byte) error {
	var row csvRow
	if err := json.Unmarshal(line, &row); err != nil {
		return fmt.Errorf("reading an audit entry: %w", err)
	}
	payment, amount := row.Facts.Payment, ""
	if payment.Source != "" {
		amount = payment.Amount.String()
	}
	cells := []string{
		strconv.FormatUint(row.Sequence, 10), row.Time, row.Kind, row.Stage, row.Agent, row.TaskID, row.Decision, row.ReasonCode, row.Reason,
		amount, payment.Network, strings.Join(payment.Payees, " "), row.Facts.Request.URL, row.Facts.Seller.Description,
		cmp.Or(row.PaymentID, payment.Identity), row.State, row.Transaction, row.PreviousHash, row.Hash,
	}
	return c.rows.Write(InertRow(cells))
}

// Flush ends the table.
func (c *CSV) Flush() error {
	c.rows.Flush()
	return c.rows.Error()
}

// InertRow makes each cell of a row safe to open in a spreadsheet.
func InertRow(cells []string) []string {
	for i, cell := range cells {
		cells[i] = inertCell(cell)
	}
	return cells
}

// afterSemicolon finds what starts a cell where spreadsheets split lines at semicolons.
var afterSemicolon = regexp.MustCompile(`;([\s"]*[=+@-])`)

// inertCell keeps a seller's text from being a formula to a spreadsheet, or a
// command to a terminal.
func inertCell(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	if strings.Contains(text, ";") { // the pattern would copy every cell
		text = afterSemicolon.ReplaceAllString(text, ";'$1")
	}
	if start := strings.TrimSpace(text); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + text
	}
	return text
}
