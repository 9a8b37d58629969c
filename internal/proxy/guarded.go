package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

// How long a body of unknown length has to begin. After that its sender is taken to be
// waiting for the seller, and the request goes ahead: a payment in it can then only be refused.
const (
	jsonPatience   = 5 * time.Second
	streamPatience = 100 * time.Millisecond
)

// readContent examines the request's body. It holds one that must be held, or that
// may carry a payment, and lets any other pass through a guard as it arrives.
func (x *exchange) readContent(mustHold bool) (err error) {
	c, out := x.content, x.out
	switch {
	case out.Body == nil || out.Body == http.NoBody:
	case mustHold || out.ContentLength >= 0 && out.ContentLength <= x402.MaxBodyBytes || !canStream(codingsOf(out.Header)):
		c.held, err = holdBody(out)
	default:
		err = x.holdOrStream()
	}
	if err != nil || c.upload != nil {
		return err
	}
	if err := checkTrailer(out.Trailer); err != nil {
		return err
	}
	return c.examine(out.Header, x.access.Rails, x.firewall.Time())
}

func (x *exchange) holdOrStream() error {
	c, out := x.content, x.out
	codings, err := requestCodings(out.Header)
	if err != nil {
		return err
	}
	up := &guardedBody{firewall: x.firewall, request: x.request, out: out, Closer: out.Body}
	source, begun := io.Reader(out.Body), false
	if out.ContentLength < 0 {
		source, begun = awaitStart(out)
	}
	allowRail, ended := noteRails(&up.rails, x.access.Rails), false
	switch {
	case !begun:
		up.guard = guardEncoded(source, codings, allowRail)
	case codings == nil:
		guard := x402.NewGuard(source, allowRail)
		if c.text, ended, err = guard.Whole(); err != nil && !isRefusal(err) {
			err = unreadableBody(err)
		}
		up.guard = guard
	default:
		var start []byte
		if start, ended, err = readStart(source, nil); ended {
			c.text = start
		}
		up.guard = guardEncoded(io.MultiReader(bytes.NewReader(start), source), codings, allowRail)
	}
	if ended {
		c.held = holdBytes(c.text)
	} else {
		c.upload = up
	}
	return err
}

// awaitStart waits a while for the first byte of a body, and returns the whole body still to be read.
func awaitStart(out *http.Request) (body io.Reader, begun bool) {
	patience := streamPatience
	if hasMediaType(out.Header, "application/json") {
		patience = jsonPatience
	} else if out.Header["Expect"] != nil {
		return out.Body, false // reading would tell the agent to go on, which is for the seller to say
	}
	const smallest = 16 // larger reads go past the buffer
	buffered, arrived := bufio.NewReaderSize(out.Body, smallest), make(chan struct{})
	var failure error
	go func() {
		defer close(arrived)
		_, failure = buffered.Peek(1)
	}()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-arrived:
		begun = true
	case <-timer.C:
	}
	return readerFunc(func(p []byte) (int, error) {
		if <-arrived; failure != nil {
			return 0, failure
		}
		return buffered.Read(p)
	}), begun
}

func hasMediaType(header http.Header, name string) bool {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), name)
}

// guardedBody is a body that passes as it arrives. The transport may read it even after the
// answer has come, so it shares nothing with the exchange, and records its own refusal.
type guardedBody struct {
	io.Closer
	guard    io.Reader
	firewall *firewall.Firewall
	request  firewall.Request
	out      *http.Request

	rails    []string
	recorded int
	begun    atomic.Bool
	stopped  atomic.Pointer[stoppage]
}

// stoppage is a refusal that is on record, or the error that kept it from being recorded.
type stoppage struct {
	made *firewall.Decision
	err  error
}

var errStopped = errors.New("safe4 stopped the request's body")

func (u *guardedBody) Read(p []byte) (int, error) {
	if u.begun.Store(true); u.stopped.Load() != nil {
		return 0, errStopped
	}
	n, err := u.guard.Read(p)
	if errors.Is(err, io.EOF) {
		if refusal := checkTrailer(u.out.Trailer); refusal != nil {
			err = refusal
		}
	}
	if refusal, refused := errors.AsType[*decision.Refusal](err); refused {
		return u.stop(u.firewall.Refuse(context.WithoutCancel(u.out.Context()), &u.request, refusal))
	}
	for ; u.recorded < len(u.rails); u.recorded++ {
		if made, err := u.firewall.PassRail(u.out.Context(), &u.request, firewall.StagePayment, u.rails[u.recorded]); err != nil || !made.Allows() {
			return u.stop(made, err)
		}
	}
	return n, err
}

func (u *guardedBody) stop(made *firewall.Decision, err error) (int, error) {
	u.stopped.Store(&stoppage{made, err})
	return 0, errStopped
}

// noteRails is a guard's test for rails, which also lists those that it lets pass.
func noteRails(passed *[]string, allowed []string) func(rail string) bool {
	return func(rail string) bool {
		if slices.Contains(allowed, rail) && !slices.Contains(*passed, rail) {
			*passed = append(*passed, rail)
		}
		return slices.Contains(allowed, rail)
	}
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*decision.Refusal](err)
	return refused
}
