package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/console"
)

const heldPollEvery = 200 * time.Millisecond

func onTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// askAtTerminal puts each of a task's holds to the user, until it is stopped.
func askAtTerminal(ctx context.Context, task string) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	if !onTerminal() {
		return stop
	}
	go func() {
		// The terminal is read only while a question is open. The rest is the child's.
		for ctx.Err() == nil {
			var held console.Approvals
			if askConsole(ctx, http.MethodGet, "/v1/approvals?limit=1&task_id="+url.QueryEscape(task), nil, &held) != nil || len(held.Data) == 0 {
				time.Sleep(heldPollEvery)
			} else if err := askAbout(ctx, held.Data[0], os.Stderr); err != nil && ctx.Err() == nil {
				fmt.Fprintln(os.Stderr, "safe4:", err)
				time.Sleep(heldPollEvery)
			}
		}
	}()
	return stop
}

func askAbout(ctx context.Context, held *approval.Approval, out io.Writer) error {
	dropTypedAhead() // a yes that came before the question is not an answer to it
	choices := "[y]es, [N]o"
	fmt.Fprintf(out, "\nsafe4 is holding: %s %s\n", held.Method, harmless(held.Destination))
	if held.Kind == approval.Purchase {
		choices += ", [t]his seller for the rest of the task"
		fmt.Fprintf(out, "  $%s to %s for %q\n", held.Amount, strings.Join(held.Payees, ", "), harmless(held.Description))
	} else if held.Body != "" {
		fmt.Fprintf(out, "  %s\n", harmless(held.Body))
	}
	for _, reason := range held.Reasons {
		fmt.Fprintf(out, "  %s: %s\n", reason.Code, harmless(reason.Reason))
	}
	fmt.Fprintf(out, "Approve? %s: ", choices)
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	verb, scope := "reject", any(nil)
	switch answer := strings.ToLower(strings.TrimSpace(line)); {
	case answer == "y" || answer == "yes":
		verb = "approve"
	case (answer == "t" || answer == "task") && held.Kind == approval.Purchase:
		verb, scope = "approve", console.ApproveRequest{Scope: approval.Task}
	}
	return askConsole(ctx, http.MethodPost, "/v1/approvals/"+held.ID+"/"+verb, scope, new(approval.Approval))
}
