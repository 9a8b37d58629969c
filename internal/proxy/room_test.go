package proxy

import (
	"context"
	"net/http"
	"testing"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402"
)

func TestAnAgentsBodiesShareOneBound(t *testing.T) {
	large := make([]byte, x402.MaxBodyBytes)
	hold := func(ctx context.Context, name string, body []byte) error {
		agent := new(config.Principal)
		agent.Name = t.Name() + name
		x := &exchange{Route: &Route{Agent: agent, content: new(content)}, ctx: ctx, out: &http.Request{ContentLength: int64(len(body))}}
		return x.withRoom(func() error {
			x.content.held = holdBytes(body)
			return nil
		})
	}
	stalled, end := context.WithCancel(t.Context())
	defer end()
	for range roomPerAgent / len(large) {
		if err := hold(stalled, "a", large); err != nil {
			t.Fatal(err)
		}
	}
	if err := hold(t.Context(), "a", large); err == nil || reply.AsError(err).Status != http.StatusServiceUnavailable {
		t.Errorf("past the limit, got %v", err)
	}
	if small, other := hold(t.Context(), "a", large[:100]), hold(t.Context(), "b", large); small != nil || other != nil {
		t.Errorf("a small body got %v, and another agent %v", small, other)
	}
	end()
	for tries := 0; hold(t.Context(), "a", large) != nil; tries++ {
		if tries == 100 {
			t.Fatal("the room never came back")
		}
	}
}
