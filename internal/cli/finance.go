package cli

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/report"
)

func init() {
	register("spend", "[--by agent|task|payee|service|day]", "Sums what was spent",
		`Spent is what was counted against budgets, less what reconciliation returned. Days
are in UTC.`+viaConsole, spendCommand)
	register("payments", "[--format csv]", "Lists payments, with their states and transactions",
		`The table has the newest payments. The formats csv and jsonl have every one that
fits, oldest first.`+viaConsole, paymentsCommand)
}

// financeFlags returns what reads the query, and the format.
func financeFlags(cmd *cobra.Command, formats []string, more ...parameter) func() (url.Values, string, error) {
	readingFlags(cmd)
	state := parameter{"state", "state", "only those unconfirmed, settled, confirmed, released, closed or authorized"}
	given := queryFlags(cmd, slices.Concat(entryParameters, more, []parameter{state})...)
	wallets := cmd.Flags().Bool("wallets", false, "what wallets that buy decisions were allowed, in place of your own agents' spending")
	format := cmd.Flags().String("format", formats[0], "one of "+cellText(formats))
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	cmd.Args = cobra.NoArgs
	return func() (url.Values, string, error) {
		query := given()
		if *wallets {
			query.Set("wallets", "true")
		}
		chosen, err := config.Choose(*format, formats)
		return query, chosen, err
	}
}

func spendCommand(cmd *cobra.Command) {
	read := financeFlags(cmd, []string{"table", "csv"},
		parameter{"by", "by", "agent, task, payee, service or day (default agent)"}, parameter{"limit", "limit", "the most totals to list (default all)"})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query, format, err := read()
		if err != nil {
			return err
		} else if !query.Has("limit") {
			query.Set("limit", strconv.Itoa(math.MaxInt32))
		}
		return show(cmd, http.MethodGet, "/v1/spend?"+query.Encode(), nil, map[string]func(io.Writer, console.Spend){"table": printSpend, "csv": printSpendCSV}[format])
	}
}

func printSpend(out io.Writer, spend console.Spend) {
	row := func(total report.Total) []any {
		return []any{total.Key, total.Count, total.Charged, total.Returned, total.Spent}
	}
	printRow(out, strings.ToUpper(string(spend.By)), "PAYMENTS", "CHARGED", "RETURNED", "SPENT")
	for _, total := range spend.Data {
		printRow(out, row(total)...)
	}
	spend.Sum.Key = "TOTAL"
	printRow(out, row(spend.Sum)...)
	printCount(out, len(spend.Data), spend.Total, "totals")
}

func printSpendCSV(out io.Writer, spend console.Spend) {
	rows := [][]string{{string(spend.By), "count", "charged", "returned", "spent"}}
	for _, total := range spend.Data {
		rows = append(rows, audit.InertRow([]string{total.Key, strconv.Itoa(total.Count), total.Charged.String(), total.Returned.String(), total.Spent.String()}))
	}
	_ = csv.NewWriter(out).WriteAll(rows) // errors come out when the table is flushed
}

func paymentsCommand(cmd *cobra.Command) {
	read := financeFlags(cmd, []string{"table", "csv", "jsonl"}, limitParameter)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query, format, err := read()
		switch {
		case err != nil:
			return err
		case format != "table" && query.Has("limit"):
			return fmt.Errorf("--limit is for the table, and %s has every payment that fits the filters", format)
		case format != "table":
			return withConsole(cmd, func(door consoleDoor) error { return exportPayments(cmd, door, query.Encode(), format) })
		}
		return show(cmd, http.MethodGet, "/v1/payments?"+query.Encode(), nil, func(out io.Writer, list console.Payments) {
			printList(out, list, "payments", "ENTRY TIME AGENT AMOUNT STATE SERVICE WHAT TRANSACTION", func(p *report.Payment) []any {
				return []any{p.Entry, p.Time, p.Agent, p.Amount, p.State, p.Service, brief(p.Description), p.Transaction}
			})
		})
	}
}

func exportPayments(cmd *cobra.Command, door consoleDoor, query, format string) error {
	shown := startOutputProgress(cmd, "Exporting payments", func() int64 {
		var list console.Payments
		_ = door.ask(cmd.Context(), http.MethodGet, "/v1/payments?limit=0&"+query, nil, &list) // without it, only the time is shown
		return int64(list.Total)
	})
	defer shown.stop()
	body, err := door(cmd.Context(), http.MethodGet, "/v1/payments/export?format="+format+"&"+query, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.MultiWriter(cmd.OutOrStdout(), shown), body)
	return err
}
