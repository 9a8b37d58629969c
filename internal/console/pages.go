package console

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// contentPolicy allows no inline script or style, and nothing from another site.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// rowsOnPage is the length of a page's list.
const rowsOnPage = 50

var (
	//go:embed assets
	assets embed.FS
	//go:embed templates
	templateFiles embed.FS

	templates = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(formats).ParseFS(templateFiles, "templates/*.html"))
	})
)

func (c *Console) pages() http.Handler {
	inside := http.NewServeMux()
	inside.Handle("GET /{$}", c.page("overview", "Overview", c.overviewPage))
	inside.Handle("GET /decisions", c.page("decisions", "Decisions", c.decisionsPage))
	inside.Handle("GET /entries/{number}", c.page("entry", "Audit entry", c.entryPage))
	inside.Handle("GET /approvals", c.page("approvals", "Approvals", c.approvalsPage))
	inside.Handle("GET /approvals/{id}", c.page("approval", "Approval", c.approvalPage))
	inside.Handle("POST /approvals/{id}", c.form(c.answerForm))
	inside.Handle("GET /tasks", c.page("tasks", "Tasks", c.tasksPage))
	inside.Handle("POST /tasks", c.page("issued", "Task issued", c.issueForm))
	inside.Handle("POST /tasks/{id}/revoke", c.form(c.revokeForm))
	inside.Handle("GET /actions", c.page("actions", "Actions", c.actionsPage))
	inside.Handle("GET /actions/{id}", c.page("action", "Action", func(r *http.Request) (any, error) { return c.getAction(r) }))
	inside.Handle("GET /spend", c.page("spend", "Spend", c.spendPage))
	inside.Handle("GET /freeze", c.page("freeze", "Freeze", func(*http.Request) (any, error) { return nil, nil }))
	inside.Handle("POST /freeze", c.form(freezeForm(c.Firewall.Freeze)))
	inside.Handle("POST /unfreeze", c.form(freezeForm(c.Firewall.Unfreeze)))
	inside.Handle("GET /chain", c.page("chain", "Audit chain", c.chainPage))
	inside.Handle("POST /chain", c.page("chain", "Audit chain", c.chainPage))
	inside.Handle("GET /download/payments", reply.Handler(c.exportPayments))
	inside.Handle("GET /download/audit", reply.Handler(c.export))
	inside.Handle("GET /download/checkpoint", reply.Handler(c.downloadCheckpoint))
	inside.Handle("POST /sign-out", c.form(c.signOut))
	inside.Handle("/", c.page("", "", func(r *http.Request) (any, error) { return nil, notFound("page", r.URL.Path) }))

	all := http.NewServeMux()
	all.Handle("GET /assets/{name}", http.FileServerFS(assets))
	all.HandleFunc("GET /sign-in", c.signInPage)
	all.HandleFunc("POST /sign-in", c.signIn)
	all.Handle("/", c.needSession(inside))
	return http.NewCrossOriginProtection().Handler(all)
}

func notFound(what, name string) error {
	return reply.Errorf(http.StatusNotFound, "NOT_FOUND", "There is no %s %.80q.", what, name)
}

// frame is what every page is given.
type frame struct {
	Title, Template     string
	Operator, FormToken string
	Now                 time.Time
	URL                 *url.URL
	Agents              []string
	// Observing lists the agents whose own limits and task are not enforced.
	Observing []string
	Waiting   int
	Frozen    []firewall.Frozen
	Data      any
}

// Get reads a parameter of the page's address.
func (f *frame) Get(name string) string { return f.URL.Query().Get(name) }

// With is the page's address with some parameters changed, given as names and
// values in turn. It starts a list from its top again.
func (f *frame) With(pairs ...string) string {
	values := f.URL.Query()
	values.Del("before")
	values.Del("after")
	for i := 0; i < len(pairs); i += 2 {
		if values.Del(pairs[i]); pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return f.URL.EscapedPath() + "?" + values.Encode()
}

func (c *Console) frame(r *http.Request, name, title string, data any) (*frame, error) {
	f := &frame{Title: title, Template: name, Operator: actorOf(r).By, Now: c.Firewall.Time(), URL: r.URL, Data: data}
	if f.Operator == "" {
		return f, nil
	}
	f.FormToken, f.Agents = secretOf(r).formToken(), c.agentNames()
	for _, name := range f.Agents {
		if c.Firewall.Policy.Agents[name].Rules.Observe {
			f.Observing = append(f.Observing, name)
		}
	}
	return f, c.Books.Store.Read(r.Context(), func(snapshot store.Snapshot) (err error) {
		if f.Frozen, err = firewall.Freezes(snapshot); err != nil {
			return err
		}
		return approval.Waiting(snapshot, func(string) error {
			f.Waiting++
			return nil
		})
	})
}

func (c *Console) page(name, title string, read func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var f *frame
		data, err := read(r)
		if err == nil {
			f, err = c.frame(r, name, title, data)
		}
		if err != nil {
			c.showError(w, r, err)
			return
		}
		render(w, http.StatusOK, name, f)
	})
}

// form makes a change, and sends the browser on to the page that the change returns.
func (c *Console) form(change func(http.ResponseWriter, *http.Request) (string, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if next, err := change(w, r); err != nil {
			c.showError(w, r, err)
		} else {
			http.Redirect(w, r, next, http.StatusSeeOther)
		}
	})
}

func (c *Console) showError(w http.ResponseWriter, r *http.Request, err error) {
	problem := reply.AsError(err)
	f, _ := c.frame(r, "error", http.StatusText(problem.Status), problem) // what could be read will do
	render(w, problem.Status, "error", f)
}

func render(w http.ResponseWriter, status int, name string, f *frame) {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name, f); err != nil {
		http.Error(w, "The page could not be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(bytes.Map(visible, page.Bytes())) // a browser that has gone needs no page
}
