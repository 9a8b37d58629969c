package proxy

import (
	"errors"
	"net/http"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402"
)

const eventStream = "text/event-stream"

// messageEdit sees one MCP or A2A message, and returns another in its place, or nil.
type messageEdit func(message []byte) []byte

// reading is how the messages of an answer are read.
type reading int

const (
	notRead reading = iota
	alreadyRead
	eventByEvent
)

func anyMessage([]byte) bool { return true }

// editAnswer shows edit the wanted messages of an answer: now for JSON, and as
// they pass for events. An answer that is too large, or cannot be decoded, passes unread.
func editAnswer(response *http.Response, wanted func(text []byte) bool, edit messageEdit) reading {
	if source := response.Body; hasMediaType(response.Header, eventStream) && codingsOf(response.Header) == nil {
		room := &share{answer: response}
		response.Body, response.ContentLength = readCloser{x402.EditEvents(source, room.resize, wanted, edit), source}, -1
		response.Header.Del("Content-Length")
		return eventByEvent
	} else if !hasMediaType(response.Header, "application/json") && !hasMediaType(response.Header, "application/a2a+json") {
		return notRead
	}
	text, whole, err := peekAnswer(response, x402.MaxMessageBytes)
	if err != nil {
		return alreadyRead
	} else if !whole {
		return notRead
	}
	if wanted(text) {
		if edited := x402.EditMessages(text, edit); edited != nil {
			replaceBody(response, edited)
		}
	}
	return alreadyRead
}

// screenMessage passes on a challenge with only the offers that would be allowed,
// or puts the refusal in its place.
func (x *exchange) screenMessage(text []byte) []byte {
	message, err := x402.ReadMessage(text)
	if err == nil && message.Challenge == nil && message.Rail == "" {
		return nil
	}
	request, call := x.request, x402.Call{ID: message.ID}
	calls := x.content.allCalls()
	if at := slices.IndexFunc(calls, func(c x402.Call) bool { return c.ID == message.ID || len(calls) == 1 }); at >= 0 {
		call = calls[at]
		describeCall(&request, &call)
	} else {
		x.content.describe(&request)
	}
	var edited []byte
	var refused *firewall.Decision
	if err == nil && message.Challenge == nil {
		refused, err = x.judgeRail(&request, message.Rail)
	} else if err == nil {
		x.rememberMessage(&request, &message, call.Method != "")
		edited, refused, err = x.keepOffers(&request, message.Challenge, text)
	}
	if refusal, ok := errors.AsType[*decision.Refusal](err); ok {
		refused, err = x.firewall.Refuse(x.ctx, &request, refusal)
	}
	if err != nil {
		failure := reply.AsError(err)
		return call.Denial(failure.Message, encode(failure))
	} else if refused != nil {
		return denial(call, refused)
	}
	return edited
}

func (x *exchange) rememberMessage(request *firewall.Request, message *x402.Message, answersCall bool) {
	if message.TaskID != "" {
		x.challenges.remember(x.taskKey(message.TaskID), seenChallenge{challenge: message.Challenge, bodySHA256: request.BodySHA256, bodyStart: request.BodyStart})
	} else if answersCall {
		x.challenges.remember(callKey(request), seenChallenge{challenge: message.Challenge})
	}
}

func (x *exchange) keepOffers(request *firewall.Request, challenge *x402.Challenge, text []byte) (edited []byte, refused *firewall.Decision, err error) {
	keep, refused, err := x.firewall.Screen(x.ctx, request, challenge)
	if err == nil && refused == nil && slices.Contains(keep, false) {
		edited, err = x402.KeepMessageOffers(text, keep)
	}
	return edited, refused, err
}
