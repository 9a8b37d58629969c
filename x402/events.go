package x402

import (
	"bytes"
	"io"
)

// MaxMessageBytes fits a message with two copies of the largest challenge.
const MaxMessageBytes = 3 * MaxChallengeBytes

// EditEvents is [EditMessages] for a text/event-stream. Each event is returned as soon as it is whole. Edit sees
// only the wanted events, such as those that [MayConcernPayment]. One over [MaxMessageBytes] passes unread,
// and so does one for which mayHold, told how many bytes are held of an unfinished event, says no.
func EditEvents(stream io.Reader, mayHold func(size int) bool, wanted func(event []byte) bool, edit func(message []byte) []byte) io.Reader {
	return &eventEditor{source: stream, mayHold: mayHold, wanted: wanted, edit: edit}
}

type eventEditor struct {
	source  io.Reader
	mayHold func(size int) bool
	wanted  func(event []byte) bool
	edit    func([]byte) []byte
	err     error

	event     []byte // so far
	midLine   bool
	afterCR   bool
	oversized bool
	ready     bytes.Buffer
}

func (e *eventEditor) Read(p []byte) (int, error) {
	for e.ready.Len() == 0 && e.err == nil && len(p) > 0 {
		e.shrink()
		if e.oversized || len(e.event) > MaxMessageBytes || !e.mayHold(len(e.event)) {
			if e.oversized = true; len(e.event) > 0 {
				e.flush()
				break
			}
		}
		var n int
		n, e.err = e.source.Read(p)
		if e.split(p[:n]); e.err != nil {
			e.flush()
		}
	}
	if e.ready.Len() == 0 {
		return 0, e.err
	}
	return e.ready.Read(p)
}

// flush passes on an unfinished event as it is.
func (e *eventEditor) flush() {
	e.ready.Write(e.event)
	e.event = e.event[:0]
}

// shrink lets go of the memory that a large event took, since a stream can stay open for hours.
func (e *eventEditor) shrink() {
	const mostKept = 64 << 10
	if cap(e.event) > max(mostKept, 4*len(e.event)) {
		e.event = append([]byte(nil), e.event...)
	}
	if e.ready.Cap() > mostKept {
		e.ready = bytes.Buffer{}
	}
}

// split ends an event at each blank line. Lines end in CR, LF or both.
func (e *eventEditor) split(piece []byte) {
	start := 0
	for i, c := range piece {
		secondHalf := c == '\n' && e.afterCR
		e.afterCR = c == '\r'
		switch {
		case c != '\r' && c != '\n':
			e.midLine = true
		case secondHalf && (len(e.event) > 0 || start < i || e.oversized):
		case e.midLine:
			e.midLine = false
		default:
			e.finish(append(e.event, piece[start:i+1]...))
			start = i + 1
		}
	}
	e.event = append(e.event, piece[start:]...)
}

func (e *eventEditor) finish(event []byte) {
	e.event = event[:0]
	if !e.oversized && e.wanted(event) {
		event = editEvent(event, e.edit)
	}
	e.oversized = false
	e.ready.Write(event)
}

// editEvent keeps the event's other fields, such as its id, and writes edited data after them.
func editEvent(event []byte, edit func([]byte) []byte) []byte {
	isBreak := func(r rune) bool { return r == '\r' || r == '\n' }
	var data, rewritten []byte
	for line := range bytes.FieldsFuncSeq(event, isBreak) {
		if value, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			data = append(append(data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
		} else {
			rewritten = append(append(rewritten, line...), '\n')
		}
	}
	edited := EditMessages(data, edit)
	if edited == nil {
		return event
	}
	for line := range bytes.FieldsFuncSeq(edited, isBreak) {
		rewritten = append(append(append(rewritten, "data: "...), line...), '\n')
	}
	return append(rewritten, event[len(event)-1]) // the same ending, in case an LF is still to follow a CR
}
