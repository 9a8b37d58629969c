package bodyscan

// Window is how far back a Stream holds an unfinished JSON object. It fits the largest payment, encoded twice.
const Window = 256 << 10

// Stream examines a body that arrives in pieces, and says which bytes may go on.
//
// A signature can come before the key that shows it to be a payment. So the bytes of a JSON
// object, or of a long run, are held until it ends or until Window more have been examined.
// Everything else is free at once. Memory stays within a few Windows.
type Stream struct {
	scanner
	free, taken int // offsets in text
	seen        int
}

// NewStream starts a stream.
func NewStream() *Stream { return &Stream{scanner: scanner{Findings: &Findings{}}} }

// Write examines the next piece; final says that it is the last. Once Pays is true, nothing more becomes free.
func (s *Stream) Write(piece []byte, final bool) {
	if s.Pays() {
		return
	}
	s.compact()
	s.text, s.final = append(s.text, piece...), final
	if s.seen < headBytes && isWideJSON(s.text) {
		s.Fault = Recoded
	}
	s.seen += len(piece)
	s.run()
	if !final && s.searched-s.at > 2*Window {
		s.examinePartOfToken()
	}
	if free := s.firstHeld(); !s.Pays() {
		s.free = max(s.free, free)
	}
}

// Take moves free bytes into p, and returns how many.
func (s *Stream) Take(p []byte) int {
	n := copy(p, s.Free())
	s.taken += n
	return n
}

// Free shows the bytes that Take would return.
func (s *Stream) Free() []byte { return s.text[s.taken:s.free] }

// examinePartOfToken handles a string or run too long to hold. The parts overlap by a Window, so each payment is whole in one.
func (s *Stream) examinePartOfToken() {
	const base64Group = 4
	if s.inString {
		s.sawLongString(s.at, s.searched, s.top().isObject)
	} else if opensJSON(s.text[s.at:]) {
		s.sawBase64(s.at, s.searched)
	}
	s.at += (s.searched - s.at - Window) / base64Group * base64Group
}

func (s *Stream) firstHeld() int {
	switch {
	case s.final:
		return len(s.text)
	case s.objects > 0 && s.prose && len(s.text)-s.outermost < longRun:
		return len(s.text) // a binary message may end in a brace, and its sender be waiting for the answer
	case s.objects > 0 && s.at-s.outermost <= Window:
		return s.outermost
	case s.objects > 0:
		if s.paymentIsOpen() {
			s.Fault = Broken
		}
		return s.at - Window
	case len(s.text)-s.at < longRun:
		return len(s.text) // too short to complete anything
	case !s.inString && !opensJSON(s.text[s.at:]):
		return len(s.text) // a run in which nothing will be found, such as a hash
	default:
		return s.at
	}
}

// compact forgets the bytes that have been both taken and examined, once they are most of the buffer.
func (s *Stream) compact() {
	const worthwhile = 4 << 10
	n := min(s.taken, s.at)
	if n < worthwhile || n < len(s.text)/2 {
		return
	}
	s.text = s.text[:copy(s.text, s.text[n:])]
	s.at, s.searched, s.outermost, s.free, s.taken = s.at-n, max(s.searched-n, 0), s.outermost-n, s.free-n, s.taken-n
	for i := range s.frames {
		s.frames[i].start -= n
		s.frames[i].keyStart -= n
	}
}

// Finished is the part of Free that lies before any object that is still open.
func (s *Stream) Finished() []byte {
	if s.objects > 0 {
		return s.text[s.taken:max(s.taken, min(s.free, s.outermost))]
	}
	return s.Free()
}
