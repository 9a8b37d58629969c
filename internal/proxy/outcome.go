package proxy

import (
	"io"
	"net/http"
	"sync"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

// outcome learns what a payment bought, and records that once. MCP and A2A answer
// 200 whatever happens, so for them it reads the messages as they pass.
type outcome struct {
	// call is nil unless the payment was for a JSON-RPC call.
	call *x402.Call
	// inTask is set for A2A, where the receipt may come in a later message.
	inTask bool

	mu      sync.Mutex
	payment *firewall.Payment // nil once recorded
	answer  firewall.Answer
}

func newOutcome(payment *firewall.Payment, request *content) *outcome {
	o := &outcome{payment: payment, inTask: request.found.Place == x402.PlaceA2A}
	if call := request.call(); call != nil && call.ID != "" && (call.IsToolCall() || request.found.Call != nil) {
		o.call = call
	}
	return o
}

// follow records the outcome now, or when the answer has shown it.
func (o *outcome) follow(response *http.Response, inSession bool) {
	delivered := response.StatusCode < http.StatusMultipleChoices || response.StatusCode == http.StatusNotModified
	o.update(func(answer *firewall.Answer) {
		answer.Status = response.StatusCode
		answer.Settlement, _ = x402.ReadSettlement(response.Header)
	})
	how := notRead
	if inSession && response.StatusCode == http.StatusAccepted {
		return
	} else if delivered && (o.call != nil || o.inTask) {
		how = editAnswer(response, anyMessage, o.read)
	}
	if how == eventByEvent {
		response.Body = &countedBody{ReadCloser: response.Body, outcome: o}
		return
	}
	o.update(func(answer *firewall.Answer) { answer.Delivered = answer.Delivered || delivered && how == notRead })
	o.record()
}

// read is a messageEdit that changes nothing. A nil message means that none will come.
func (o *outcome) read(text []byte) []byte {
	message, _ := x402.ReadMessage(text)
	if text != nil && (message.Method != "" || o.call != nil && message.ID != o.call.ID && message.ID != "null") {
		return nil
	}
	bought := text != nil && !message.Failed && message.Challenge == nil && (message.Settlement == nil || message.Settlement.Success)
	o.update(func(answer *firewall.Answer) {
		if answer.Delivered = bought; message.Settlement != nil {
			answer.Settlement = *message.Settlement
		}
		if answer.Status == 0 && text != nil {
			answer.Status = http.StatusAccepted // a session's stream can overtake the answer to the POST
		}
	})
	if !o.inTask || !bought || message.Settlement != nil {
		o.record()
	}
	return nil
}

func (o *outcome) update(change func(*firewall.Answer)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change(&o.answer)
}

func (o *outcome) record() {
	o.update(func(answer *firewall.Answer) {
		if o.payment != nil {
			o.payment.Answered(*answer)
			o.payment = nil
		}
	})
}

// countedBody records the outcome of a stream that ends without showing it.
type countedBody struct {
	io.ReadCloser
	outcome *outcome
	size    int
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.size += n; err != nil {
		// A message too large to be read was a result, and no error.
		b.outcome.update(func(answer *firewall.Answer) { answer.Delivered = answer.Delivered || b.size > x402.MaxMessageBytes })
		b.outcome.record()
	}
	return n, err
}

func (b *countedBody) Close() error {
	b.outcome.record()
	return b.ReadCloser.Close()
}
