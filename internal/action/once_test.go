package action_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func TestAnUnansweredRequestIsRepeatedOnlyWhereThatIsSafe(t *testing.T) {
	t.Parallel()
	for name, silence := range map[string]http.HandlerFunc{"hang-up": hangUp, "504": answer(504)} {
		for _, method := range action.Methods {
			for _, body := range []string{"", `{"a":1}`} {
				for _, idempotent := range []bool{false, true} {
					if method == "GET" && body != "" {
						continue
					}
					t.Run(fmt.Sprint(name, method, body, idempotent), func(t *testing.T) {
						to := newTarget(t, answer(200), silence, answer(200))
						r := newRig(t, services(config.Service{Match: to.host(), Idempotent: idempotent}))
						// On a connection that was used before, Go's transport would repeat some by itself.
						r.send(action.Spec{URL: to.URL, Sync: true})
						a := r.send(action.Spec{URL: to.URL, Method: method, Body: []byte(body)})
						if (method == "POST" || method == "PATCH") && !idempotent {
							a = r.ends(a, action.Failed, 1, action.UnknownOutcome)
						} else {
							a = r.ends(a, action.Completed, 2, "")
						}
						equal(t, "arrivals", to.count(), 1+a.Attempts)
					})
				}
			}
		}
	}
}

func TestATimeoutIsAnUnknownOutcomeAndAFailedConnectionIsNot(t *testing.T) {
	t.Parallel()
	slow, plain := newTarget(t, stall(nil)), newTarget(t)
	r := newRig(t, setup{Settings: action.Settings{Timeout: 500 * time.Millisecond}})
	// On a busy machine, an attempt can run out of time before it has a connection.
	a := r.await(r.send(action.Spec{URL: slow.URL, Retries: new(100)}).ID, func(a *action.Action) bool { return a.Status.Finished() })
	equal(t, "source", a.Error.Source, action.UnknownOutcome)
	equal(t, "more than one arrival", slow.count() > 1, false)

	// A plain server fails each TLS handshake, so no connection is ever ready.
	r.ends(r.send(action.Spec{URL: "https://" + plain.host()}), action.Failed, 3, action.FromNetwork)
}

func TestDoubtOutlastsLaterAnswersAndRetries(t *testing.T) {
	t.Parallel()
	to := newTarget(t, hangUp, answer(409), answer(200))
	r := newRig(t, services(config.Service{Match: to.host(), Idempotent: true}))
	first := r.ends(r.send(action.Spec{URL: to.URL}), action.Failed, 2, action.UnknownOutcome)
	second := r.ok(r.Retry(ctx, r.a, first.ID))
	r.ok(r.Cancel(ctx, r.a, second.ID))
	third := r.ok(r.Retry(ctx, r.a, second.ID))
	equal(t, "held", fmt.Sprint(second.Status, third.Status), "awaiting_approvalawaiting_approval")
	_, err := r.Approve(ctx, r.a, third.ID)
	refusedWith(t, err, 403, "OPERATOR_REQUIRED", third.ID)
	r.resolve(third.ID, approval.Approved)
	r.ends(third, action.Completed, 1, "")
	for _, got := range to.arrivals() {
		equal(t, "key", got.Header.Get("Idempotency-Key"), first.ID)
	}

	// With no operator to ask, the agent's own user decides.
	r.configure(setup{Settings: action.Settings{NoOperators: true}})
	lost := r.ends(r.send(action.Spec{URL: newTarget(t, hangUp, answer(200)).URL}), action.Failed, 1, action.UnknownOutcome)
	r.ends(r.ok(r.Approve(ctx, r.a, r.ok(r.Retry(ctx, r.a, lost.ID)).ID)), action.Completed, 1, "")
}

func TestAnUnansweredRequestIsNotRepeatedOnceItsKeyMayBeForgotten(t *testing.T) {
	t.Parallel()
	for _, ruleGoes := range []bool{false, true} {
		to := newTarget(t, answer(504, "Retry-After", "3600"), answer(200))
		r := newRig(t, services(config.Service{Match: to.host(), Idempotent: true}))
		a := r.await(r.send(action.Spec{URL: to.URL}).ID, func(a *action.Action) bool { return a.Error != nil })
		if ruleGoes {
			r.configure(setup{})
			r.skip(2 * time.Hour)
		} else {
			r.skip(24 * time.Hour)
		}
		r.ends(a, action.Failed, 1, action.UnknownOutcome)
		equal(t, "arrivals", to.count(), 1)
	}
}

func TestTheRetryOfAnAnsweredFailureHasANewKey(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, setup{}), newTarget(t, answer(400), answer(200))
	first := r.ends(r.send(action.Spec{URL: to.URL, Body: []byte(`{"a":1}`), Dedupe: "k"}), action.Failed, 1, action.FromResponse)
	second := r.ends(r.ok(r.Retry(ctx, r.a, first.ID)), action.Completed, 1, "")
	equal(t, "again", to.arrivals()[1].Header.Get("Idempotency-Key")+to.arrivals()[1].body, second.ID+`{"a":1}`)
}

// resetting is an HTTP/2 server that resets its first stream, and answers the others with 200.
func resetting(t *testing.T, code http2.ErrCode, requests *atomic.Int32) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		const status200 = 0x88 // in HPACK's static table
		_, _ = io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
		frames := http2.NewFramer(conn, conn)
		for err := frames.WriteSettings(); err == nil; {
			var frame http2.Frame
			frame, err = frames.ReadFrame()
			if headers, is := frame.(*http2.HeadersFrame); is && requests.Add(1) == 1 {
				err = frames.WriteRSTStream(headers.StreamID, code)
			} else if is {
				err = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: headers.StreamID, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
			}
		}
	}}
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func TestAResetHTTP2StreamIsRepeatedOnlyIfItWasRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code     http2.ErrCode
		body     string
		end      action.Status
		source   action.Source
		requests int
	}{
		{http2.ErrCodeProtocol, "", action.Failed, action.UnknownOutcome, 1},
		{http2.ErrCodeProtocol, "1", action.Failed, action.UnknownOutcome, 1},
		{http2.ErrCodeRefusedStream, "1", action.Completed, "", 2},
	} {
		var requests atomic.Int32
		server := resetting(t, c.code, &requests)
		r := newRig(t, setup{Settings: action.Settings{Transport: server.Client().Transport}})
		r.ends(r.send(action.Spec{URL: server.URL, Body: []byte(c.body)}), c.end, c.requests, c.source)
		equal(t, "requests", int(requests.Load()), c.requests)
	}
}

func TestAReloadNeitherAbortsNorRepeats(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r, to := newRig(t, setup{}), newTarget(t, stall(release))
	a := r.send(action.Spec{URL: to.URL})
	eventually(t, "the arrival", func() bool { return to.count() == 1 })
	r.configure(setup{Settings: action.Settings{SigningSecret: "new"}})
	r.skip(0)
	close(release)
	r.ends(a, action.Completed, 1, "")
	r.send(action.Spec{URL: to.URL, Sync: true})
	equal(t, "the second arrival", to.arrivals()[1].Header.Get("X-SafeFetch-Signature"), signature("new", ""))
}

// sharedMemory stands for a database that replicas share.
type sharedMemory struct{ storetest.Memory }

func (m *sharedMemory) BeginReading(ctx context.Context, _ []string) (store.DriverTx, error) {
	return m.Begin(ctx)
}

func TestReplicasDeliverEachActionOnceAndALateWorkerChangesNothing(t *testing.T) {
	t.Parallel()
	release, shared := make(chan struct{}), storetest.Open(t, new(sharedMemory))
	one, other, to, slow := rigOn(t, shared, setup{}), rigOn(t, shared, setup{}), newTarget(t), newTarget(t, stall(release))
	stuck := one.send(action.Spec{URL: slow.URL})
	eventually(t, "the arrival", func() bool { return slow.count() == 1 })
	for range 50 {
		a := one.send(action.Spec{URL: to.URL})
		other.skip(0)
		other.ends(a, action.Completed, 1, "")
	}
	equal(t, "arrivals", to.count(), 50)
	equal(t, "within its lease", other.ok(other.Get(ctx, other.a, stuck.ID)).Status, action.Active)

	other.skip(2 * patience)
	other.ends(stuck, action.Failed, 1, action.UnknownOutcome)
	close(release)
	must(t, one.dispatcher.Close())
	other.ends(stuck, action.Failed, 1, action.UnknownOutcome)
	equal(t, "arrivals", slow.count(), 1)
}

func TestAFailedCommitAtAnyStepRepeatsNothing(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]storetest.Fault{"lost": storetest.Lost, "kept": storetest.Kept} {
		for nth, step := range []string{"accept", "claim", "finish"} {
			t.Run(name+" "+step, func(t *testing.T) {
				t.Parallel()
				disk := &storetest.Faulty{Driver: new(storetest.Memory)}
				r, to, broken := rigOn(t, storetest.Open(t, disk), setup{}), newTarget(t), make(chan struct{})
				var countDown func(left int) storetest.Fault
				countDown = func(left int) storetest.Fault {
					return func(commit func() error) error {
						if left > 0 {
							disk.Next(countDown(left - 1))
							return commit()
						}
						defer close(broken)
						return fault(commit)
					}
				}
				disk.Next(countDown(nth))
				spec := action.Spec{URL: to.URL, Dedupe: "k"}
				_, _ = r.Send(ctx, r.a, spec)
				<-broken
				a := r.send(spec)
				if name == "kept" && step == "claim" {
					// Nothing left, but only the lease can tell that the worker has given up.
					r.skip(2 * patience)
					r.ends(a, action.Failed, 1, action.UnknownOutcome)
					equal(t, "arrivals", to.count(), 0)
					return
				}
				r.ends(a, action.Completed, 1, "")
				equal(t, "arrivals", to.count(), 1)
			})
		}
	}
}
