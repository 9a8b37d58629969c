package proxy

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"strings"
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

func TestADecoderCountsAsLongAsItsUploadLasts(t *testing.T) {
	agent := new(config.Principal)
	agent.Name = t.Name() + rand.Text()
	for uploads := 0; ; uploads++ {
		out := &http.Request{ContentLength: -1, Header: http.Header{"Content-Encoding": {"br"}}}
		x := &exchange{Route: &Route{Agent: agent, content: &content{upload: new(guardedBody)}}, ctx: t.Context(), out: out}
		if err := x.withRoom(func() error { return nil }); err != nil && uploads > 0 {
			return
		} else if uploads*maxBrotliWindow > roomPerAgent {
			t.Fatalf("%d decoders are let in", uploads)
		}
	}
}

func TestLargeAnswersShareOneBoundAndPassUnreadBeyondIt(t *testing.T) {
	const left = 1 << 20
	if err := answerRoom.Acquire(t.Context(), roomForAnswers-left); err != nil {
		t.Fatal(err)
	}
	defer answerRoom.Release(roomForAnswers - left)
	answer := func(ctx context.Context, mediaType, text string) *http.Response {
		return &http.Response{
			Request: new(http.Request).WithContext(ctx), Header: http.Header{"Content-Type": {mediaType}},
			ContentLength: -1, Body: io.NopCloser(strings.NewReader(text)),
		}
	}
	isRead := func(mediaType string, size int) (read bool) {
		text := `{"result":"` + strings.Repeat("a", size) + `"}`
		if mediaType == eventStream {
			text = "data: " + text + "\n\n"
		}
		ctx, end := context.WithCancel(t.Context())
		defer end()
		response := answer(ctx, mediaType, text)
		defer response.Body.Close()
		editAnswer(response, anyMessage, func([]byte) []byte { read = true; return nil })
		var got strings.Builder
		if _, err := io.Copy(&got, response.Body); err != nil || got.String() != text {
			t.Fatalf("%s: %d of %d bytes passed, and %v", mediaType, got.Len(), len(text), err)
		}
		return read
	}
	stalled, end := context.WithCancel(t.Context())
	defer end()
	first := answer(stalled, "application/json", strings.Repeat(" ", left*9/10))
	defer first.Body.Close()
	if _, whole, _ := peekAnswer(first, left); !whole {
		t.Fatal("the first answer found no room")
	}
	mediaTypes := []string{"application/json", eventStream}
	for _, mediaType := range mediaTypes {
		if small, large := isRead(mediaType, 1000), isRead(mediaType, left/3); !small || large {
			t.Errorf("%s, with the room full: a small answer is read: %v, and a large one: %v", mediaType, small, large)
		}
	}
	end()
	for _, mediaType := range mediaTypes {
		if err := answerRoom.Acquire(t.Context(), left); err != nil { // waits for all of it to come back
			t.Fatal(err)
		}
		if answerRoom.Release(left); !isRead(mediaType, left/3) {
			t.Errorf("%s: a large answer is not read, with the room free", mediaType)
		}
	}
}
