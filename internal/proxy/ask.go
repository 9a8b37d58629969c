package proxy

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"path"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

var errNotRequested = decision.Refuse(decision.PaymentNotRequested,
	"The request was sent without its payment, and the server's answer asks for none. The payment stayed in.")

var errCannotAsk = decision.Refuse(decision.TermsMismatch,
	"safe4 has not seen the seller's challenge for this request, and cannot ask for it. Start again without the payment.")

// Remembered implements firewall.Challenges.
func (x *exchange) Remembered() *x402.Challenge {
	if x.content.found.Place == x402.PlaceA2A {
		return x.challengeOfTask().challenge
	} else if x.content.call() != nil {
		if seen := x.challenges.find(callKey(&x.request)); seen.challenge != nil {
			return seen.challenge
		}
	}
	return x.challenges.find(x.bodyKey()).challenge
}

func (x *exchange) challengeOfTask() seenChallenge {
	if found := &x.content.found; found.TaskID == "" || found.Call != nil && found.Call.IsToolCall() {
		return seenChallenge{}
	}
	return x.challenges.find(x.taskKey(x.content.found.TaskID))
}

// Ask implements firewall.Challenges.
func (x *exchange) Ask() (*x402.Challenge, error) {
	found, call := &x.content.found, x.content.call()
	switch {
	case x.goesToFacilitator():
		return nil, firewall.ErrNoSeller
	case found.Place == x402.PlaceA2A || x.session() != nil || found.Call != nil && x402.CountMessages(x.content.text) > 1:
		// Without its payment, such a request would move a task on, be answered elsewhere, or make other calls twice.
		if seen := x.Remembered(); seen != nil {
			return seen, nil
		}
		return nil, errCannotAsk
	}
	unpaid, ownID, renamed := x.withoutPayment(), `"safe4-`+rand.Text()+`"`, found.Call != nil && call.ID != ""
	if renamed { // MCP forbids using an id twice in a session
		setBody(unpaid, x402.WithCallID(x.content.text, ownID))
	}
	response, err := x.send(unpaid) //nolint:bodyclose // closed below, or kept as the unpaid answer
	if err != nil {
		return nil, err
	}
	key := x.bodyKey()
	challenge, _, err := readChallenge(response)
	if renamed && response.StatusCode == http.StatusAccepted {
		err = errCannotAsk // the answer goes to a session's stream that began before a reload
	} else if call != nil && response.StatusCode != http.StatusPaymentRequired {
		key = callKey(&x.request)
		challenge, err = awaitChallenge(response)
	}
	if err == nil && challenge == nil {
		if x.unpaidAnswer, err = x.screenRails(response); x.unpaidAnswer != nil { //nolint:bodyclose // forwardPaid returns it
			err = errNotRequested
		} else if err == nil {
			if x.unpaidAnswer = response; renamed {
				restoreID(response, ownID, call.ID)
			}
			return nil, errNotRequested
		}
	}
	_ = response.Body.Close()
	if err == nil {
		x.challenges.remember(key, seenChallenge{challenge: challenge})
	}
	return challenge, err
}

// goesToFacilitator is strict, since an agent could dress a purchase up as one that has no seller to ask.
func (x *exchange) goesToFacilitator() bool {
	step := path.Base(x.out.URL.Path)
	return x.content.found.Place == x402.PlaceFacilitator && x.content.call() == nil && !x.paysOutsideBody && (step == "verify" || step == "settle")
}

// withoutPayment copies the request, less every copy of its payment.
func (x *exchange) withoutPayment() *http.Request {
	unpaid := x.out.Clone(x.ctx)
	maps.DeleteFunc(unpaid.Header, func(name string, _ []string) bool { return x402.IsPaymentHeader(name) })
	unpaid.URL.RawQuery, unpaid.GetBody = x.unpaidQuery, nil
	if x.content.call() != nil {
		unpaid.Header.Set("Accept-Encoding", "identity")
	}
	if x.content.found.Payment == nil {
		x.content.held.attach(unpaid)
	} else {
		setBody(unpaid, x.content.text)
	}
	return unpaid
}

func setBody(out *http.Request, text []byte) {
	forgetBody(out.Header)
	out.ContentLength, out.TransferEncoding, out.Trailer = int64(len(text)), nil, nil
	holdBytes(text).attach(out)
}

// awaitChallenge reads an MCP answer until the server has answered the call, or needs the
// agent for something. The response can still be read from its start.
func awaitChallenge(response *http.Response) (challenge *x402.Challenge, err error) {
	decided := false
	streams := editAnswer(response, anyMessage, func(text []byte) []byte {
		if message, refusal := x402.ReadMessage(text); !decided && message.ID != "" {
			challenge, err, decided = message.Challenge, refusal, true
		}
		return nil
	}) == eventByEvent
	if !streams {
		return challenge, err
	}
	var seen bytes.Buffer
	var readErr error
	for piece := make([]byte, bytes.MinRead); !decided && readErr == nil && seen.Len() <= x402.MaxMessageBytes; {
		var n int
		n, readErr = response.Body.Read(piece)
		seen.Write(piece[:n])
	}
	if !decided && readErr != nil && !errors.Is(readErr, io.EOF) {
		return nil, upstreamError{readErr}
	}
	response.Body = readCloser{io.MultiReader(&seen, response.Body), response.Body}
	return challenge, err
}

// restoreID gives the agent's own id back to an answer, as that arrives.
func restoreID(response *http.Response, ownID, agentID string) {
	source, own := response.Body, []byte(ownID)
	var ready bytes.Buffer
	var partial []byte
	var sourceErr error
	read := func(p []byte) (int, error) {
		for ready.Len() == 0 && sourceErr == nil && len(p) > 0 {
			var n int
			n, sourceErr = source.Read(p)
			text := bytes.ReplaceAll(append(partial, p[:n]...), own, []byte(agentID))
			// The id has a quote at each end and none between.
			end := bytes.LastIndexByte(text, '"')
			if end < 0 || sourceErr != nil || !bytes.HasPrefix(own, text[end:]) {
				end = len(text)
			}
			ready.Write(text[:end])
			partial = text[end:]
		}
		if n, _ := ready.Read(p); n > 0 {
			return n, nil
		}
		return 0, sourceErr
	}
	if codingsOf(response.Header) == nil {
		forgetBody(response.Header)
		response.Body, response.ContentLength = readCloser{readerFunc(read), source}, -1
	}
}
