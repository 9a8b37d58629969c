package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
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
		err = reply.Invalid("The form holds no answer.")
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

func formText(r *http.Request, name string) string { return strings.TrimSpace(r.PostFormValue(name)) }

func (c *Console) issueForm(r *http.Request) (any, error) {
	budget, err := decision.ParseMoney(formText(r, "budget"))
	if err != nil {
		return nil, reply.Invalid("budget: %v.", err)
	}
	return c.issueTask(r, TaskRequest{
		Agent: formText(r, "agent"), Text: formText(r, "text"), Budget: &budget, TTL: formText(r, "ttl"), Match: formText(r, "match"),
		Categories: commaList(formText(r, "categories")), Counterparties: commaList(formText(r, "counterparties")),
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
		target := firewall.Target{Agent: formText(r, "agent"), Task: formText(r, "task"), Payee: formText(r, "payee")}
		if (target == firewall.Target{}) != r.PostForm.Has("everything") {
			return "", reply.Invalid("Name one agent, task or payee.")
		}
		_, err := change(r.Context(), target, actorOf(r))
		return "/freeze", err
	}
}
