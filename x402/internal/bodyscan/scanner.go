package bodyscan

import (
	"bytes"
	"math/bits"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// frame is an open object or array.
type frame struct {
	start    int
	keyStart int  // of the member being read
	key      *key // nil for a key that means nothing here
	marks    marks
	isObject bool
}

// scanner splits one layer of a body into tokens: the body itself, or the content of a string or of base64 in it.
// Offsets index text. In a stream they turn negative once those bytes have been let go.
type scanner struct {
	*Findings
	text  []byte
	final bool // nothing follows text
	layer int

	at       int // all before it has been examined
	searched int // how far the unfinished token at `at` is known to reach
	inString bool
	last     byte // the first byte of the previous token

	frames    []frame
	objects   int  // how many frames are objects
	outermost int  // where the first of them starts
	prose     bool // something that is not JSON has been seen

	cut    rawjson.Edit // removes this layer's first payment
	hasCut bool
}

func (s *scanner) stopped() bool { return s.Fault != 0 || len(s.Payments) >= MaxPayments }

// run examines every token that is complete.
func (s *scanner) run() {
	for (s.at < len(s.text) || s.inString) && !s.stopped() {
		if !s.step() {
			return
		}
	}
	if s.final && !s.stopped() {
		s.abandon()
	}
}

// step reports false if it needs more text.
func (s *scanner) step() bool {
	if s.inString {
		return s.stepString()
	}
	c := s.text[s.at]
	outside := len(s.frames) == 0
	switch {
	case outside && s.prose && c != '{' && inRun[c] == 0:
		s.skipProse()
	case rawjson.IsSpace(c) || (outside && isPreamble(c)):
		s.at++
	case c == '\\' && s.last == '{':
		// JSON with escaped quotes, as in a shell command, is read as the string that it is part of.
		brace := s.frames[len(s.frames)-1].start
		s.abandon()
		s.at, s.inString = max(brace, 0), true
	case !s.mayFollow(c):
		s.resynchronise()
	case inRun[c] == 1:
		s.prose = s.prose || outside
		return s.stepRun()
	default:
		s.punctuation(c)
	}
	return true
}

// isPreamble knows the bytes of a byte-order mark, and the separator of a JSON sequence.
func isPreamble(c byte) bool { return c == 0xef || c == 0xbb || c == 0xbf || c == 0x1e }

// mayFollow holds just enough of JSON's grammar to notice when a brace or a quote was only prose.
func (s *scanner) mayFollow(c byte) bool {
	switch s.last {
	case '{':
		return c == '"' || c == '}'
	case '"':
		return len(s.frames) > 0 && (c == ':' || c == ',' || c == '}' || c == ']')
	}
	return true
}

func (s *scanner) punctuation(c byte) {
	inside := len(s.frames) > 0
	switch {
	case c == '"':
		s.inString = true
		s.at++
		return // last must still tell a key from a value
	case c == '{' || c == '[':
		s.open(c == '{')
	case inside && (c == '}' || c == ']') && s.top().isObject == (c == '}'):
		s.close()
	case inside && c == ',' && s.last == '0' && !s.top().isObject:
		s.skipNumbers()
	case inside && (c == ',' || c == ':' || c == '.'):
	default:
		s.abandon()
		return
	}
	s.last = c
	s.at++
}

// resynchronise gives up on the open frames. If the last string ended in a brace, its closing quote may have opened a key.
func (s *scanner) resynchronise() {
	afterString := s.last == '"'
	s.abandon()
	const space = " \t\r\n"
	if before, ok := bytes.CutSuffix(bytes.TrimRight(s.text[:s.at], space), []byte(`"`)); ok && afterString {
		if before = bytes.TrimRight(before, space); bytes.HasSuffix(before, []byte("{")) {
			s.at = len(before) - 1
		}
	}
}

// skipProse moves on to the next brace or long run. It looks only a little ahead, which keeps many runs from costing many passes.
func (s *scanner) skipProse() {
	const lookAhead = 1024
	ahead := s.text[s.at:min(s.at+lookAhead, len(s.text))]
	if brace := bytes.IndexByte(ahead, '{'); brace >= 0 {
		ahead = ahead[:brace]
	}
	s.at += runStart(ahead, findLongRun(ahead))
}

// inNumbers has what a list of numbers is made of.
var inNumbers = charsetOf("0123456789+-eE., \t\r\n")

// skipNumbers passes over a list of numbers, such as an embedding, up to a comma before anything else.
func (s *scanner) skipNumbers() {
	const lookAhead = 1024
	ahead := s.text[s.at:min(s.at+lookAhead, len(s.text))]
	ahead = ahead[:inNumbers.span(ahead, 0)]
	s.at += bytes.LastIndexByte(ahead[:findLongRun(ahead)], ',')
}

// stepRun reads a number, a word or base64.
func (s *scanner) stepRun() bool {
	end := inRun.span(s.text, max(s.at, s.searched))
	encoded, reach := end-s.at >= longRun && opensJSON(s.text[s.at:]), end
	for encoded && reach < len(s.text) {
		next, wrapped := nextLine(s.text, end)
		if !wrapped {
			break
		}
		if reach = inRun.span(s.text, next); reach > next {
			end = reach
		}
	}
	if reach == len(s.text) && !s.final {
		s.searched = end
		return false
	}
	if encoded {
		s.sawBase64(s.at, end)
	}
	s.at, s.searched, s.last = end, 0, '0'
	return true
}

// nextStop returns where the next quote or control character is, or the end of text.
func nextStop(text []byte, at int) int {
	const flip = '"' ^ ' ' // moves the quote to just above the control characters
	for ; at+lanes <= len(text); at += lanes {
		if found := lanesBelow(lanesAt(text[at:at+lanes])^flip*eachLane, ' '+1); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at]^flip > ' ' {
		at++
	}
	return at
}

// endsInEscape reports whether a string's content ends in a backslash that is not itself escaped.
func endsInEscape(content []byte) (odd bool) {
	for at := len(content) - 1; at >= 0 && content[at] == '\\'; at-- {
		odd = !odd
	}
	return odd
}

// stepString reads from the start of a string's content.
func (s *scanner) stepString() bool {
	text, from := s.text, max(s.at, s.searched)
	end := nextStop(text, from)
	for end < len(text) && endsInEscape(text[from:end]) {
		end = nextStop(text, end+1)
	}
	if end == len(text) && !s.final {
		if s.searched = end; endsInEscape(text[from:]) {
			s.searched--
		}
		return false
	}
	s.sawString(s.at, end)
	s.at, s.searched, s.inString = end, 0, false
	if end == len(text) || text[end] != '"' {
		s.abandon()
		return true
	}
	if s.at++; len(s.frames) > 0 || !s.prose {
		s.last = '"'
	}
	return true
}
