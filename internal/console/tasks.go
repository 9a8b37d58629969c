package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store"
)

// TaskRequest is the body of POST /v1/tasks.
type TaskRequest struct {
	// Agent may be left out when the configuration has only one.
	Agent string `json:"agent,omitempty"`
	// ID is made up unless it is given.
	ID             string          `json:"id,omitempty"`
	Text           string          `json:"text,omitempty"`
	Budget         *decision.Money `json:"budget,omitempty"`
	Categories     []string        `json:"categories,omitzero"`
	Counterparties []string        `json:"counterparties,omitzero"`
	// TTL is written as 90s, 1h or 7d. Default: 24h.
	TTL   string `json:"ttl,omitempty"`
	Match string `json:"match,omitempty"`
	// ApprovalWait keeps an unsigned challenge waiting for a human, if it is longer than the deployment's.
	ApprovalWait config.Duration `json:"approval_wait,omitzero"`
}

// Task is a task as operators see it.
type Task struct {
	ID string `json:"id"`
	// Token is in the answer that issues the task, and nowhere else.
	Token string `json:"token,omitempty"`
	Agent string `json:"agent"`
	Text  string `json:"text"`
	// Status is active, expired or revoked.
	Status string `json:"status"`
	// Configured is set for a task of the configuration, which cannot be revoked.
	Configured     bool               `json:"configured,omitzero"`
	Budget         *decision.Money    `json:"budget,omitempty"`
	Spent          decision.Money     `json:"spent"`
	Categories     []string           `json:"categories,omitempty"`
	Counterparties []string           `json:"counterparties,omitempty"`
	Match          decision.MatchMode `json:"match"`
	CreatedAt      time.Time          `json:"created_at,omitzero"`
	CreatedBy      string             `json:"created_by,omitempty"`
	ExpiresAt      time.Time          `json:"expires_at,omitzero"`
	RevokedAt      time.Time          `json:"revoked_at,omitzero"`
}

// Tasks is the answer of GET /v1/tasks.
type Tasks = List[Task]

func (c *Console) describe(issued firewall.IssuedTask) Task {
	rules := &issued.Task
	task := Task{
		ID: rules.ID, Agent: issued.Agent, Text: rules.Text, Status: report.TaskActive, Configured: issued.CreatedAt.IsZero(),
		Budget: rules.Budget, Categories: rules.Categories, Counterparties: slices.Concat(rules.Hosts, rules.Addresses), Match: rules.Match,
		CreatedAt: issued.CreatedAt, CreatedBy: issued.CreatedBy, RevokedAt: issued.RevokedAt,
	}
	if rules.Expires != 0 {
		task.ExpiresAt = time.UnixMilli(rules.Expires).UTC()
	}
	if !issued.RevokedAt.IsZero() {
		task.Status = report.TaskRevoked
	} else if rules.Expired(c.Firewall.Time()) {
		task.Status = report.TaskExpired
	}
	return task
}

func (c *Console) withSpend(from store.Snapshot, issued firewall.IssuedTask) (task Task, err error) {
	task = c.describe(issued)
	task.Spent, err = ledger.SpentOnTask(from, ledger.Account{Agent: task.Agent, Task: task.ID})
	return task, err
}

func (c *Console) agentNames() []string { return slices.Sorted(maps.Keys(c.Firewall.Policy.Agents)) }

// configuredTasks lists the tasks of the configuration, by their agents' names.
func (c *Console) configuredTasks() (tasks []firewall.IssuedTask) {
	for _, name := range c.agentNames() {
		if task := c.Firewall.Policy.Agents[name].Rules.Task; task != nil {
			tasks = append(tasks, firewall.IssuedTask{Agent: name, Task: *task})
		}
	}
	return tasks
}

func (c *Console) postTask(r *http.Request) (Task, error) {
	var request TaskRequest
	if err := readJSON(r, &request, false); err != nil {
		return Task{}, err
	}
	return c.issueTask(r, request)
}

func (c *Console) issueTask(r *http.Request, request TaskRequest) (Task, error) {
	if request.Agent == "" {
		names := c.agentNames()
		if len(names) != 1 {
			return Task{}, reply.Invalid("agent is needed, since the configuration has %d agents: %.500s", len(names), strings.Join(names, ", "))
		}
		request.Agent = names[0]
	}
	life, ok := parseSpan(request.TTL)
	if request.TTL != "" && !ok {
		return Task{}, reply.Invalid("ttl must be a length of time above zero, such as 90s, 1h or 7d.")
	}
	written := config.Task{
		ID: request.ID, Text: request.Text, Budget: request.Budget,
		Categories: request.Categories, Counterparties: request.Counterparties, Match: request.Match, ApprovalWait: request.ApprovalWait,
	}
	issued, token, err := c.Firewall.IssueTask(r.Context(), request.Agent, written, life, actorOf(r))
	task := c.describe(issued)
	task.Token = token
	return task, err
}

func (c *Console) getTask(r *http.Request) (task Task, err error) {
	err = c.Books.Store.Read(r.Context(), func(snapshot store.Snapshot) error {
		task, err = c.task(snapshot, r.PathValue("id"))
		return err
	})
	return task, err
}

func (c *Console) task(from store.Snapshot, id string) (Task, error) {
	issued, found, err := firewall.ReadTask(from, id)
	if err != nil {
		return Task{}, err
	} else if !found {
		configured := c.configuredTasks()
		at := slices.IndexFunc(configured, func(one firewall.IssuedTask) bool { return one.Task.ID == id })
		if at < 0 {
			return Task{}, notFound("task", id)
		}
		issued = configured[at]
	}
	return c.withSpend(from, issued)
}

func (c *Console) revokeTask(r *http.Request) (Task, error) {
	if _, err := c.Firewall.RevokeTask(r.Context(), r.PathValue("id"), actorOf(r)); err != nil {
		return Task{}, err
	}
	return c.getTask(r)
}

// listTasks lists the configuration's tasks on the first page, and then those
// that were issued, newest first.
func (c *Console) listTasks(r *http.Request) (list Tasks, err error) {
	q := queryOf(r)
	agent, status := q.text("agent"), choose(q, "status", report.TaskActive, report.TaskExpired, report.TaskRevoked)
	page := report.Page{Before: q.number("before", 0), Limit: q.limit(), NewestFirst: true}
	if err := q.done(); err != nil {
		return list, err
	}
	err = c.Index.Read(r.Context(), func(chain *report.Reader) (err error) {
		list, err = c.tasks(chain, agent, status, page)
		return err
	})
	return list, err
}

func (c *Console) issuedTasks(chain *report.Reader, agent, status string, page report.Page) (Tasks, error) {
	found, err := chain.Tasks(agent, status, c.Firewall.Time(), page)
	if err != nil {
		return Tasks{}, err
	}
	return listOf(found, func(sequence uint64) (Task, error) {
		line, err := audit.Entry(chain, sequence)
		if err != nil {
			return Task{}, err
		}
		return c.task(chain, gjson.GetBytes(line, "task_id").Str)
	})
}

func (c *Console) tasks(chain *report.Reader, agent, status string, page report.Page) (Tasks, error) {
	list, err := c.issuedTasks(chain, agent, status, page)
	var configured []Task
	for _, one := range c.configuredTasks() {
		if (agent == "" || agent == one.Agent) && (status == "" || status == report.TaskActive) {
			task, spendErr := c.withSpend(chain, one)
			configured, err = append(configured, task), cmp.Or(err, spendErr)
		}
	}
	if list.Total += len(configured); page.Before == 0 {
		list.Data = append(configured, list.Data...)
	}
	return list, err
}
