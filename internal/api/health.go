package api

import (
	"context"
	"net/http"

	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

const statusOK = "ok"

type health struct {
	Status  string `json:"status"`
	Matcher string `json:"matcher,omitempty" jsonschema:"The task matcher that is at work."`
}

func (s *Server) healthOperations() []*Operation {
	return []*Operation{
		Define(Operation{
			Route: "GET /healthz", Title: "Liveness", Public: true,
			Description: "Answers 200 while the process runs.",
		}, func(context.Context, *Call, *struct{}) (health, error) { return health{Status: statusOK}, nil }),
		Define(Operation{
			Route: "GET /readyz", Title: "Readiness", Public: true,
			Description: "Answers 200, with the name of the task matcher at work, if the store can commit. Otherwise 503.",
		}, s.ready),
	}
}

// ready makes a real write: a store on a full disk can still be read.
func (s *Server) ready(ctx context.Context, _ *Call, _ *struct{}) (health, error) {
	matcher := s.Firewall.Matcher.Name()
	err := s.Firewall.Store.Update(ctx, func(tx *store.Tx) error {
		tx.Save("ready", store.Raw("1"))
		return nil
	})
	if err != nil {
		// The cause can name a database or a path, and this route needs no token.
		if s.Firewall.Log != nil && ctx.Err() == nil {
			s.Firewall.Log.Error("not ready", "error", err)
		}
		return health{}, reply.Errorf(http.StatusServiceUnavailable, "UNAVAILABLE", "The store cannot commit, so no payment can leave. The log has the cause. The matcher is %s.", matcher)
	}
	return health{statusOK, matcher}, nil
}
