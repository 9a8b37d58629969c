// Package console is the operator's door. It translates, and holds no rule.
package console

import (
	"context"
	"net/http"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
)

// Console holds what the operator's routes and pages read and change.
type Console struct {
	Books    *datadir.Books
	Firewall *firewall.Firewall
}

// Handler returns the routes, for operators only.
func (c *Console) Handler() http.Handler {
	routes := c.routes()
	return reply.Handler(func(w http.ResponseWriter, r *http.Request) error {
		name := c.Firewall.Policy.Tokens.Operator(config.HashToken(reply.Bearer(r.Header.Get("Authorization"))))
		if name == "" {
			w.Header().Set("WWW-Authenticate", `Bearer realm="safe4 console"`)
			return reply.Errorf(http.StatusUnauthorized, "UNAUTHORIZED", "Send an operator's token as Authorization: Bearer TOKEN. The operator option sets one.")
		}
		routes.ServeHTTP(w, actingAs(r, firewall.Actor{By: name, Via: "api"}))
		return nil
	})
}

func (c *Console) routes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("POST /v1/tasks", answer(c.postTask))
	routes.Handle("GET /v1/tasks", answer(c.listTasks))
	routes.Handle("GET /v1/tasks/{id}", answer(c.getTask))
	routes.Handle("DELETE /v1/tasks/{id}", answer(c.revokeTask))
	routes.Handle("GET /v1/approvals", answer(c.listApprovals))
	routes.Handle("GET /v1/approvals/{id}", answer(c.getApproval))
	routes.Handle("POST /v1/approvals/{id}/approve", answer(c.approve))
	routes.Handle("POST /v1/approvals/{id}/reject", answer(c.reject))
	routes.Handle("GET /v1/freeze", answer(c.listFreezes))
	routes.Handle("POST /v1/freeze", answer(changeFreeze(c.Firewall.Freeze)))
	routes.Handle("POST /v1/unfreeze", answer(changeFreeze(c.Firewall.Unfreeze)))
	routes.Handle("GET /v1/audit", answer(c.listEntries))
	routes.Handle("GET /v1/audit/export", reply.Handler(c.export))
	routes.Handle("GET /v1/audit/checkpoint", answer(c.checkpoint))
	routes.Handle("/", reply.NotFound)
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
