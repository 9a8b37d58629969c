// Package console is the operator's door. It translates, and holds no rule.
package console

import (
	"context"
	"net/http"
	"strings"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/report"
)

// Console holds what the operator's routes and pages read and change.
type Console struct {
	Books    *datadir.Books
	Firewall *firewall.Firewall
	Index    *report.Index
	// Settings is complete before the first request.
	Settings *datadir.Settings
	Metrics  http.Handler
}

// Stopped returns the routes that need no server, for a command that holds a
// stopped one's store. Whoever can open that needs no token.
func Stopped(books *datadir.Books) http.Handler {
	c := &Console{Books: books, Firewall: &firewall.Firewall{Policy: &config.Policy{}, Store: books.Store}, Index: report.NewIndex(books.Store)}
	return c.storeRoutes()
}

// Handler returns the routes, which take an operator's token and no cookie, and
// the pages, which take a cookie and no token.
func (c *Console) Handler() http.Handler {
	routes, pages := c.needToken(c.routes()), c.pages()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if strings.HasPrefix(r.URL.Path, "/v1/") || r.URL.Path == "/metrics" {
			routes.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
}

func (c *Console) needToken(next http.Handler) reply.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		name := c.Firewall.Policy.Tokens.Operator(config.HashToken(reply.Bearer(r.Header.Get("Authorization"))))
		if name == "" {
			w.Header().Set("WWW-Authenticate", `Bearer realm="safe4 console"`)
			return reply.Errorf(http.StatusUnauthorized, "UNAUTHORIZED", "Send an operator's token as Authorization: Bearer TOKEN. The operator option sets one.")
		}
		next.ServeHTTP(w, actingAs(r, firewall.Actor{By: name, Via: "api"}))
		return nil
	}
}

// storeRoutes need nothing but the store, and change no rule.
func (c *Console) storeRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("GET /v1/tasks", answerQuery(c.listTasks))
	routes.Handle("GET /v1/tasks/{id}", answer(c.getTask))
	routes.Handle("GET /v1/approvals", answerQuery(c.listApprovals))
	routes.Handle("GET /v1/approvals/{id}", answer(c.getApproval))
	routes.Handle("GET /v1/freeze", answer(c.listFreezes))
	routes.Handle("GET /v1/actions", answerQuery(c.listActions))
	routes.Handle("GET /v1/actions/{id}", answer(c.getAction))
	routes.Handle("GET /v1/spend", answerQuery(c.getSpend))
	routes.Handle("GET /v1/payments", answerQuery(c.listPayments))
	routes.Handle("GET /v1/payments/export", reply.Handler(c.exportPayments))
	routes.Handle("GET /v1/audit", answerQuery(c.listEntries))
	routes.Handle("GET /v1/audit/export", noQuery(c.export))
	routes.Handle("GET /v1/audit/checkpoint", answer(c.checkpoint))
	routes.Handle("POST /v1/audit/reindex", answer(c.reindex))
	routes.Handle("/", reply.NotFound)
	return routes
}

func (c *Console) routes() *http.ServeMux {
	routes := c.storeRoutes()
	routes.Handle("POST /v1/tasks", answer(c.postTask))
	routes.Handle("DELETE /v1/tasks/{id}", answer(c.revokeTask))
	routes.Handle("POST /v1/approvals/{id}/approve", answer(c.approve))
	routes.Handle("POST /v1/approvals/{id}/reject", answer(c.reject))
	routes.Handle("POST /v1/freeze", answer(changeFreeze(c.Firewall.Freeze)))
	routes.Handle("POST /v1/unfreeze", answer(changeFreeze(c.Firewall.Unfreeze)))
	routes.Handle("GET /v1/budgets", answer(c.listBudgets))
	routes.Handle("GET /v1/settings", answer(func(*http.Request) (datadir.Settings, error) { return c.Settings.Public(), nil }))
	routes.Handle("GET /v1/backup", noQuery(c.backUp))
	routes.Handle("GET /metrics", c.Metrics)
	return routes
}

// List is one page of a list.
type List[T any] struct {
	Data []T `json:"data"`
	// Total counts all that fit the filter, on every page.
	Total int `json:"total"`
	// Next, if there is more, is the value of `after` or `before` that reaches it.
	Next string `json:"next,omitempty"`
}

// answer makes a route of a function whose result is the answer, as JSON.
func answer[T any](route func(*http.Request) (T, error)) reply.Handler {
	return noQuery(answerQuery(route))
}

// answerQuery is answer for a function that reads the query, and checks it.
func answerQuery[T any](route func(*http.Request) (T, error)) reply.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		result, err := route(r)
		if err == nil {
			reply.JSON(w, http.StatusOK, result)
		}
		return err
	}
}

type actorKey struct{}

func actingAs(r *http.Request, actor firewall.Actor) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), actorKey{}, actor))
}

// actorOf is the operator who made a request.
func actorOf(r *http.Request) firewall.Actor {
	actor, _ := r.Context().Value(actorKey{}).(firewall.Actor)
	return actor
}
