package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"sync"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

// session is the event stream of MCP's older transport, HTTP with SSE. Its first event
// names an endpoint. Calls are posted there, and their answers come on the stream.
type session struct {
	mu sync.Mutex
	// waiting holds what reads the answer to each call, by its id. It is nil once the stream has ended.
	waiting map[string]messageEdit
}

// maxWaitingCalls bounds a session. The answer to a call beyond it passes unread.
const maxWaitingCalls = 256

// maxEndpointBytes bounds the search for a stream's first event.
const maxEndpointBytes = 2 << 10

var endpointEvent = regexp.MustCompile(`(?m)^event: ?endpoint\r?\n(?:id:.*\n)?data: ?(\S+)\r?\n`)

func (x *exchange) sessionKey(endpoint *url.URL) string {
	return x.Agent.Name + " " + x.Host + " " + endpoint.RequestURI()
}

// session returns the session that the request is posted to, or nil.
func (x *exchange) session() *session {
	found, _ := x.sessions.Load(x.sessionKey(x.out.URL))
	s, _ := found.(*session)
	return s
}

// listenInSession has edit read the answer to the request's call, if that will come on a session's stream.
func (x *exchange) listenInSession(edit messageEdit) bool {
	if len(x.content.text) == 0 {
		return false
	}
	s := x.session()
	if s == nil {
		return false
	}
	call := x.content.call()
	s.mu.Lock()
	defer s.mu.Unlock()
	if call == nil || call.ID == "" || s.waiting == nil || s.waiting[call.ID] != nil || len(s.waiting) >= maxWaitingCalls {
		return false
	}
	// The answer comes after this request has ended, and the agent's room counts its body no longer.
	size := int64(len(x.content.text) + len(call.Subject))
	if !answerRoom.TryAcquire(size) {
		return false
	}
	x.ctx, x.content.outlivesRequest = context.WithoutCancel(x.ctx), true
	s.waiting[call.ID] = func(message []byte) []byte {
		defer answerRoom.Release(size)
		return edit(message)
	}
	return true
}

// refusePaid refuses a payment. In a session the agent reads only the stream, so
// the server gets a ping in the call's place, and its answer becomes the denial.
func (x *exchange) refusePaid(made *firewall.Decision) *http.Response {
	const longestID = 64 // too short to hold a payment
	call := x.content.call()
	if call == nil || len(call.ID) > longestID || !x.listenInSession(func([]byte) []byte { return denial(*call, made) }) {
		return x.refusal(made)
	}
	ping := x.withoutPayment()
	setBody(ping, []byte(`{"jsonrpc":"2.0","id":`+call.ID+`,"method":"ping"}`))
	response, err := x.send(ping)
	if err != nil {
		return x.forbidden(made)
	}
	stamp(response.Header, made)
	return response
}

func (s *session) edit(text []byte) []byte {
	message, _ := x402.ReadMessage(text)
	if message.Method != "" {
		return nil
	}
	s.mu.Lock()
	edit := s.waiting[message.ID]
	delete(s.waiting, message.ID)
	s.mu.Unlock()
	if edit == nil {
		return nil
	}
	return edit(text)
}

// end tells each call that still waits that no answer will come.
func (s *session) end() {
	s.mu.Lock()
	waiting := s.waiting
	s.waiting = nil
	s.mu.Unlock()
	for _, edit := range waiting {
		edit(nil)
	}
}

// watchForSession lets an event stream pass as it is, unless it begins as a session does.
func (x *exchange) watchForSession(response *http.Response) {
	if hasMediaType(response.Header, eventStream) && codingsOf(response.Header) == nil && response.ContentLength < 0 {
		response.Body = &sessionBody{ReadCloser: response.Body, opener: x, room: &share{answer: response}, end: func() {}}
	}
}

type sessionBody struct {
	io.ReadCloser
	opener *exchange
	room   *share
	start  []byte
	// events is the rest of the stream, once its kind is known.
	events io.Reader
	end    func()
}

func (b *sessionBody) Read(p []byte) (int, error) {
	if b.events != nil {
		return b.events.Read(p)
	}
	n, err := b.ReadCloser.Read(p)
	b.start = append(b.start, p[:min(n, maxEndpointBytes)]...)
	if found := endpointEvent.FindSubmatch(b.start); found != nil {
		b.open(string(found[1]))
	} else if len(b.start) >= maxEndpointBytes || bytes.Count(b.start, []byte("data:")) > 1 {
		b.events = b.ReadCloser
	}
	return n, err
}

func (b *sessionBody) open(endpoint string) {
	b.events = b.ReadCloser
	target, err := b.opener.out.URL.Parse(endpoint)
	if err != nil {
		return
	}
	s, key := &session{waiting: map[string]messageEdit{}}, b.opener.sessionKey(target)
	b.opener.sessions.Store(key, s)
	b.events = x402.EditEvents(b.ReadCloser, b.room.resize, anyMessage, s.edit)
	b.end = func() {
		b.opener.sessions.CompareAndDelete(key, s)
		s.end()
	}
}

func (b *sessionBody) Close() error {
	b.end()
	return b.ReadCloser.Close()
}
