package action_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/approval"
)

// bench is a queue on disk, with every write synced, and a target on loopback.
type bench struct {
	*rig
	spec action.Spec
	// arrived is told the time of each request to /timed.
	arrived chan time.Time
}

// deliver has count actions accepted by concurrent callers, and waits until each is recorded as completed.
func (s *bench) deliver(b *testing.B, count int) {
	const callers, round = 64, action.MaxUnfinished / 2
	for ; count > 0; count -= round {
		var left atomic.Int64
		left.Store(int64(min(count, round)))
		want := s.total(action.Completed) + int(left.Load())
		var sending sync.WaitGroup
		for range callers {
			sending.Go(func() {
				for left.Add(-1) >= 0 {
					if _, err := s.Send(ctx, s.a, s.spec); err != nil {
						b.Error(err)
					}
				}
			})
		}
		sending.Wait()
		eventually(b, "the deliveries", func() bool { return s.total(action.Completed) >= want })
	}
}

func (s *bench) total(status action.Status) int {
	page, err := s.List(ctx, s.a, action.Filter{Status: status, Limit: 1})
	must(s.t, err)
	return page.Total
}

// BenchmarkActions measures on an empty store, and again with 100,000 actions in it.
func BenchmarkActions(b *testing.B) {
	for _, stored := range []int{0, 100_000} {
		b.Run(fmt.Sprint("stored=", stored), func(b *testing.B) {
			s := &bench{rig: rigOn(b, onDisk(b), setup{Settings: action.Settings{SigningSecret: "secret"}}), arrived: make(chan time.Time, 1)}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/timed" {
					s.arrived <- time.Now()
				}
				_, _ = w.Write([]byte(`{"id":"re_1","status":"succeeded"}`))
			}))
			defer server.Close()
			s.spec = action.Spec{URL: server.URL, Body: []byte(`{"charge":"ch_1","amount":1050}`)}
			s.deliver(b, stored)

			b.Run("accept_and_deliver", func(b *testing.B) {
				s.deliver(b, b.N)
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "actions/s")
			})
			b.Run("approve_to_arrival", func(b *testing.B) {
				var waits []time.Duration
				for b.Loop() {
					held := s.send(action.Spec{URL: server.URL + "/timed", Approve: true})
					began := time.Now()
					s.resolve(held.ID, approval.Approved)
					waits = append(waits, (<-s.arrived).Sub(began))
				}
				slices.Sort(waits)
				b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "p50-ms")
				b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
			})
			b.Run("list", func(b *testing.B) {
				for b.Loop() {
					_, err := s.List(ctx, s.a, action.Filter{})
					must(b, err)
				}
			})
		})
	}
}
