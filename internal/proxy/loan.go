package proxy

import (
	"bytes"
	"errors"
	"io"
	"math/bits"
	"sync"
)

const (
	// smallestLoan is where clearing and collecting a new buffer starts to cost more than lending one.
	smallestLoan = 16 << 10
	// loanSteps is how many sizes of buffer there are from one power of two to the next.
	loanSteps = 4
)

// spareBuffers holds a pool of *[]byte for each size.
var spareBuffers [bits.UintSize * loanSteps]sync.Pool

var errRequestEnded = errors.New("the request has ended, and its body is gone")

// loan is a buffer that other requests get after this one.
type loan struct {
	pool *sync.Pool
	// mu keeps the buffer from going back in the middle of a read: a transport can
	// go on reading a body after the answer has come, and after the request has ended.
	mu     sync.Mutex
	buffer *[]byte // nil once it has gone back
}

// borrow returns an empty buffer with room for size bytes. The loan is nil for a small one.
func borrow(size int) ([]byte, *loan) {
	if size < smallestLoan {
		return make([]byte, 0, size), nil
	}
	shift := bits.Len(uint(size)) - bits.Len(loanSteps)
	steps := size>>shift + 1
	l := &loan{pool: &spareBuffers[shift*loanSteps+steps]}
	if l.buffer, _ = l.pool.Get().(*[]byte); l.buffer == nil {
		l.buffer = new(make([]byte, 0, steps<<shift))
	}
	return *l.buffer, l
}

func (l *loan) giveBack() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pool.Put(l.buffer)
	l.buffer = nil
}

// reader reads content that lies in the buffer, and fails once that has gone back.
func (l *loan) reader(content []byte) io.Reader {
	source := bytes.NewReader(content)
	return readerFunc(func(p []byte) (int, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.buffer == nil && source.Len() > 0 {
			return 0, errRequestEnded
		}
		return source.Read(p)
	})
}

// Done lets other requests use the memory of this one's body. A door calls it when it has
// finished with the route and its answer. Without it, that memory is collected as usual.
func (r *Route) Done() {
	if c := r.content; c != nil && c.held != nil && c.held.loan != nil && !c.outlivesRequest {
		r.content = &content{err: errRequestEnded}
		c.held.loan.giveBack()
	}
}
