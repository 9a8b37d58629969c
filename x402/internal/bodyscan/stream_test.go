package bodyscan

import (
	"fmt"
	"strings"
	"testing"
)

func TestBinaryMessageThatEndsInAHashIsNotHeld(t *testing.T) {
	for first := range 256 {
		message := fmt.Sprintf("\x00\x00\x00\x00\x42\x0a\x40%02x%s", first, strings.Repeat("3f", 31))
		s := NewStream()
		if s.Write([]byte(message), false); string(s.Free()) != message {
			t.Errorf("held: %q", message[len(s.Free()):])
		}
	}
}
