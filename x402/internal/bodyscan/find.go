package bodyscan

import (
	"bytes"
	"slices"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// top is the innermost open frame. Outside of any it is a blank one.
func (s *scanner) top() *frame {
	if len(s.frames) == 0 {
		return &frame{}
	}
	return &s.frames[len(s.frames)-1]
}

// addressed reports whether the JSON being read is the request itself, and not something that it quotes.
func (s *scanner) addressed() bool { return s.layer == 0 && !s.prose }

// expectsPayment reports whether any object in a frame's current member is meant as a payment.
// A JSON Schema, such as a tool's in a request to a model, only describes one.
func (s *scanner) expectsPayment(depth int) bool {
	inSchema := depth > 0 && s.frames[depth-1].key != nil && s.frames[depth-1].key.role == roleSchema
	return depth >= 0 && s.frames[depth].key.reserved() && s.addressed() && !inSchema
}

func (s *scanner) open(isObject bool) {
	if len(s.frames) == MaxDepth {
		s.Fault = TooDeep
		return
	}
	if isObject {
		if s.objects++; s.objects == 1 {
			s.outermost = s.at
		}
	}
	s.frames = append(s.frames, frame{start: s.at, isObject: isObject})
}

func (s *scanner) close() {
	closed := *s.top()
	s.frames = s.frames[:len(s.frames)-1]
	if closed.isObject {
		s.objects--
	}
	parent := s.top()
	parent.marks |= closed.marks & inherited
	switch {
	case closed.marks.isPayment() || (closed.isObject && s.expectsPayment(len(s.frames)-1)):
		s.sawPayment(closed.start, s.at+1)
	case closed.marks.isSigned() && s.objects == 0:
		s.Fault = Bare
	case closed.marks.isSigned():
		parent.marks |= hasBare
	case closed.marks.all(hasTerms):
		parent.marks |= hasTermsInChild
	}
}

// abandon drops the open frames, which turned out not to be JSON.
func (s *scanner) abandon() {
	if s.paymentIsOpen() {
		s.Fault = Broken
	}
	s.frames, s.objects, s.last, s.prose = s.frames[:0], 0, 0, true
}

// paymentIsOpen reports whether the open frames already hold something that could be cashed.
func (s *scanner) paymentIsOpen() bool {
	for i, f := range s.frames {
		if f.marks.isPayment() || f.marks.isSigned() || (s.expectsPayment(i) && i+1 < len(s.frames)) {
			return true
		}
	}
	return false
}

func (s *scanner) sawPayment(start, end int) {
	if start < 0 {
		s.Fault = Broken
		return
	}
	s.Payments = append(s.Payments, s.text[start:end])
	switch parent := s.top(); {
	case parent.isObject:
		s.setCut(s.memberCut(end))
	case len(s.frames) > 0:
		s.setCut(rawjson.Edit{Start: start, End: end, Text: []byte("null")})
	default:
		s.setCut(rawjson.Edit{Start: start, End: end})
	}
}

func (s *scanner) sawString(start, end int) {
	f, content := s.top(), s.text[start:end]
	isKey := f.isObject && (s.last == '{' || s.last == ',')
	switch {
	case end == len(s.text) || s.text[end] != '"': // cut off
	case isKey:
		f.key, f.keyStart = lookUp(keys, content), start-1
		if f.key != nil {
			f.marks |= f.key.marks
			s.sawRail(f.key.rail, f.key.rail == RailMPP || s.objects == 1)
		}
	case f.key != nil && f.key.role == roleMethod:
		s.sawRail(lookUp(methods, content), s.objects == 1)
	case f.key != nil && f.key.role == roleSignature && isPlaceholder(content):
		f.marks |= hasPlaceholder
	case f.key != nil && f.key.role == roleSignature:
		f.marks |= hasSecret
	}
	if len(content) >= longRun {
		s.sawLongString(start, end, f.isObject && !isKey)
	}
}

// isPlaceholder knows how examples leave a signature out: with dots, or with a few words.
func isPlaceholder(content []byte) bool {
	if len(content) >= 2*longRun {
		return false
	}
	content = unescape(content)
	return bytes.Contains(content, []byte("...")) || len(content) < longRun && len(bytes.Trim(content, "0123456789abcdefABCDEFxX \t\r\n")) > 0
}

func (s *scanner) sawRail(rail string, inPlace bool) {
	if rail != "" && inPlace && s.addressed() && !slices.Contains(s.Rails, rail) {
		s.Rails = append(s.Rails, rail)
	}
}

func (s *scanner) sawLongString(start, end int, isMemberValue bool) {
	f, content := s.top(), s.text[start:end]
	if !holdsLongRun(content) && !mayHold(content) {
		return // undoing its escapes would show nothing
	}
	content = unescape(content)
	if holdsLongRun(content) {
		if f.marks |= hasLongRun; len(content) >= 2*longRun {
			f.marks |= hasSecret
		}
		if isMemberValue && f.key != nil {
			f.marks |= signedMarks(f.key.role, content)
		}
	}
	cut, found := s.scanLayer(content)
	if !found || s.hasCut {
		return
	}
	rest := rawjson.Apply(content, cut)
	if isMemberValue && len(bytes.TrimSpace(rest)) == 0 && end < len(s.text) {
		s.setCut(s.memberCut(end + 1))
		return
	}
	quoted := rawjson.Quote(rest)
	s.setCut(rawjson.Edit{Start: start, End: end, Text: quoted[1 : len(quoted)-1]})
}

// signedMarks tells a wallet's signature, and a Solana transaction that waits only for its fee payer, from other values.
func signedMarks(r role, value []byte) marks {
	const secondSlotStart, secondSlotEnd = 88, 170 // in base64
	switch {
	case r == roleSignature && bytes.HasPrefix(value, []byte("0x")) && len(value) > 2*longRun:
		return hasSignature
	case r == roleTransaction && bytes.HasPrefix(value, []byte(sponsoredPrefix)) && len(value) > secondSlotEnd &&
		len(bytes.Trim(value[secondSlotStart:secondSlotEnd], "A")) > 0:
		return hasBare
	}
	return 0
}

func (s *scanner) sawBase64(start, end int) {
	if _, found := s.scanLayer(decodeRun(nil, s.text[start:end])); found {
		padded := len(s.text) - len(bytes.TrimLeft(s.text[end:], "="))
		s.setCut(rawjson.Edit{Start: start, End: padded})
	}
}

// scanLayer examines decoded content, and returns the edit that removes its first payment.
func (s *scanner) scanLayer(content []byte) (cut rawjson.Edit, found bool) {
	if !mayHold(content) {
		return cut, false
	}
	if s.layer == MaxLayers {
		s.Fault = TooDeep
		return cut, false
	}
	inner := scanner{Findings: s.Findings, text: content, final: true, layer: s.layer + 1}
	inner.run()
	return inner.cut, inner.hasCut
}

func (s *scanner) setCut(cut rawjson.Edit) {
	if s.hasCut {
		return
	}
	s.cut, s.hasCut = cut, true
	if k := s.top().key; k != nil && s.addressed() {
		s.Place = k.place
	}
}

// memberCut removes the member being read, which ends at end, with one of the commas beside it.
func (s *scanner) memberCut(end int) rawjson.Edit {
	const space = " \t\r\n"
	start := max(s.top().keyStart, 0)
	if before, ok := bytes.CutSuffix(bytes.TrimRight(s.text[:start], space), []byte(",")); ok {
		return rawjson.Edit{Start: len(before), End: end}
	}
	if after, ok := bytes.CutPrefix(bytes.TrimLeft(s.text[end:], space), []byte(",")); ok {
		end = len(s.text) - len(after)
	}
	return rawjson.Edit{Start: start, End: end}
}
