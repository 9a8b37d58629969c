package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/report"
)

func (c *Console) approvalsPage(r *http.Request) (any, error) { return c.approvalsUpTo(r, rowsOnPage) }

func (c *Console) approvalPage(r *http.Request) (any, error) { return c.getApproval(r) }

func (c *Console) actionsPage(r *http.Request) (any, error) { return c.actionsUpTo(r, rowsOnPage) }

func (c *Console) answerForm(_ http.ResponseWriter, r *http.Request) (next string, err error) {
	switch answer := r.PostFormValue("answer"); answer {
	case approval.Once, approval.Task:
		_, err = c.resolve(r, approval.Approved, answer)
	case "reject":
		_, err = c.resolve(r, approval.Rejected, "")
	default:
		err = invalid("The form holds no answer.")
	}
	return "/approvals/" + url.PathEscape(r.PathValue("id")), err
}

func (c *Console) tasksPage(r *http.Request) (any, error) {
	q := queryOf(r)
	status := cmp.Or(choose(q, "status", report.TaskActive, report.TaskExpired, report.TaskRevoked), report.TaskActive)
	page := q.pageOfPage()
	if err := q.done(); err != nil {
		return nil, err
	}
	var list Tasks
	return &list, c.Index.Read(r.Context(), func(chain *report.Reader) (err error) {
		list, err = c.tasks(chain, "", status, page)
		return err
	})
}

func (c *Console) issueForm(r *http.Request) (any, error) {
	field := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
	budget, err := decision.ParseMoney(field("budget"))
	if err != nil {
		return nil, invalid("budget: %v.", err)
	}
	return c.issueTask(r, TaskRequest{
		Agent: field("agent"), Text: field("text"), Budget: &budget, TTL: field("ttl"), Match: field("match"),
		Categories: commaList(field("categories")), Counterparties: commaList(field("counterparties")),
	})
}

func commaList(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.Trim(text, ", "), ",")
}

func (c *Console) revokeForm(_ http.ResponseWriter, r *http.Request) (string, error) {
	_, err := c.revokeTask(r)
	return "/tasks", err
}

// freezeForm needs the word "everything", so that a blank field never stands for it.
func freezeForm(change freezeChange) func(http.ResponseWriter, *http.Request) (string, error) {
	return func(_ http.ResponseWriter, r *http.Request) (string, error) {
		field := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
		target := firewall.Target{Agent: field("agent"), Task: field("task"), Payee: field("payee")}
		if (target == firewall.Target{}) != r.PostForm.Has("everything") {
			return "", invalid("Name one agent, task or payee.")
		}
		_, err := change(r.Context(), target, actorOf(r))
		return "/freeze", err
	}
}
