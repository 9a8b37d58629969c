package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

func routeHolding(t *testing.T, text []byte) *Route {
	held, err := holdBody(httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(text)))
	if err != nil {
		t.Error(err)
	}
	return &Route{content: &content{held: held}}
}

func TestALateReaderNeverGetsAnotherRequestsBody(t *testing.T) {
	var requests, transports sync.WaitGroup
	for sender := range byte(8) {
		requests.Go(func() {
			text := bytes.Repeat([]byte{sender}, 4*smallestLoan)
			for range 50 {
				route := routeHolding(t, text)
				reader := route.content.held.reader()
				transports.Go(func() {
					got, err := io.ReadAll(reader)
					if !bytes.HasPrefix(text, got) || len(got) < len(text) && !errors.Is(err, errRequestEnded) {
						t.Errorf("sender %d: %d of %d bytes are its own, and then %v", sender, bytes.Count(got, text[:1]), len(got), err)
					}
				})
				route.Done()
				route.Done()
			}
		})
	}
	requests.Wait()
	transports.Wait()
}

func TestABodyWhoseAnswerComesLaterIsKept(t *testing.T) {
	text := bytes.Repeat([]byte("a"), 4*smallestLoan)
	route := routeHolding(t, text)
	route.content.outlivesRequest = true
	route.Done()
	if got, err := io.ReadAll(route.content.held.reader()); err != nil || !bytes.Equal(got, text) {
		t.Errorf("got %d bytes, and %v", len(got), err)
	}
}

func TestALoanFitsAndWastesLittle(t *testing.T) {
	for size := smallestLoan - 1; size < 1<<20; size += 4093 {
		buffer, borrowed := borrow(size)
		if len(buffer) != 0 || cap(buffer) < size || cap(buffer) > size+size/loanSteps {
			t.Fatalf("for %d bytes: length %d, capacity %d", size, len(buffer), cap(buffer))
		}
		if borrowed != nil {
			borrowed.giveBack()
		}
	}
}
