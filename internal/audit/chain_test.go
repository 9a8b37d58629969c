package audit_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// chainOf makes a chain with one entry for each text, each after a restart.
func chainOf(t storetest.T, texts ...string) (lines []string, head audit.Link, s *store.Store) {
	memory := new(storetest.Memory)
	for _, text := range texts {
		s = storetest.Open(t, memory)
		storetest.Update(t, s, func(tx *store.Tx) (err error) {
			head, err = audit.Append(tx, time.Unix(1_800_000_000, 0), "decision", struct {
				Reason string `json:"reason"`
			}{text})
			return err
		})
	}
	if err := s.View(context.Background(), func(snapshot store.Snapshot) error {
		return audit.Entries(snapshot, 0, func(line []byte) error { lines = append(lines, string(line)); return nil })
	}); err != nil {
		t.Fatal(err)
	}
	return lines, head, s
}

func verify(export string, checkpoints ...audit.Checkpoint) (audit.Link, error) {
	return audit.Verify(func(visit func([]byte) error) error { return audit.ReadExport(strings.NewReader(export), visit) }, checkpoints...)
}

func firstBad(err error) int {
	if broken, ok := errors.AsType[*audit.BrokenError](err); ok {
		return int(broken.Sequence)
	}
	return 0
}

var anyTexts = rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\xff\n\u2028", `","entry_hash":"`})), 2, 12)

func TestExportVerifiesHoweverItIsSaved(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	rapid.Check(t, func(t *rapid.T) {
		lines, head, _ := chainOf(t, anyTexts.Draw(t, "texts")...)
		windows := strings.Join(lines, " \r\n\r\n")
		for _, export := range []string{strings.Join(lines, "\n") + "\n", "\ufeff" + windows, must(utf16.NewEncoder().String(windows))} {
			if got, err := verify(export); err != nil || got != head {
				t.Fatalf("got %+v, %v, want %+v", got, err, head)
			}
		}
	})
}

func TestAnyDamageIsFoundAtItsEntry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines, head, _ := chainOf(t, anyTexts.Draw(t, "texts")...)
		at := rapid.IntRange(0, len(lines)-1).Draw(t, "entry")
		switch rapid.SampledFrom([]string{"flip", "remove", "swap", "insert", "cut"}).Draw(t, "damage") {
		case "flip":
			line := []byte(lines[at])
			line[rapid.IntRange(0, len(line)-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
			lines[at] = string(line)
		case "remove":
			lines = slices.Delete(lines, at, at+1)
		case "swap":
			at = min(at, len(lines)-2)
			lines[at], lines[at+1] = lines[at+1], lines[at]
		case "insert":
			lines = slices.Insert(lines, at, lines[(at+1)%len(lines)])
		case "cut":
			lines = append(lines[:at], lines[at][:rapid.IntRange(0, len(lines[at])-1).Draw(t, "length")])
		}
		if _, err := verify(strings.Join(lines, "\n"), audit.Checkpoint{Sequence: head.Sequence, Hash: head.Hash}); firstBad(err) != at+1 {
			t.Fatalf("got %v, want entry %d", err, at+1)
		}
	})
}

func TestCheckpointShowsARewrittenOrCutTail(t *testing.T) {
	signer := must(audit.NewSigner(must(audit.NewKey())))
	_, head, _ := chainOf(t, "a", "b", "c")
	checkpoint := must(audit.ReadCheckpoint(bytes.NewReader(must(signer.Sign(head))), signer.Key()))
	for texts, want := range map[string]int{"a b c": 0, "a b c d": 0, "a b": 3, "a": 2, "a x c": 3, "a b x d": 3} {
		lines, _, s := chainOf(t, strings.Fields(texts)...)
		_, err := verify(strings.Join(lines, "\n"), checkpoint)
		if held := s.View(t.Context(), checkpoint.Holds); firstBad(err) != want || firstBad(held) != want {
			t.Errorf("%s: the export gave %v and the store %v, want entry %d", texts, err, held, want)
		}
	}
}

func TestOnlyASignedCheckpointIsRead(t *testing.T) {
	signer, other := must(audit.NewSigner(must(audit.NewKey()))), must(audit.NewSigner(must(audit.NewKey())))
	_, head, _ := chainOf(t, "a", "b")
	signed := string(must(signer.Sign(head)))
	for text, cause := range map[string]string{
		"\ufeff" + strings.ReplaceAll(signed, "\n", "\r\n") + "\r\n": "",
		strings.ReplaceAll(signed, "\n", " \n\n  "):                  "",
		strings.Replace(signed, "\n2\n", "\n1\n", 1):                 "not valid",
		strings.Split(signed, "—")[0]:                                "not valid",
		string(must(other.Sign(head))):                               "another key",
		"":                                                           "not a checkpoint",
	} {
		got, err := audit.ReadCheckpoint(strings.NewReader(text), signer.Key())
		if cause == "" && (err != nil || got.Hash != head.Hash) || cause != "" && (err == nil || !strings.Contains(err.Error(), cause)) {
			t.Errorf("%q: got %+v, %v, want %q", text, got, err, cause)
		}
	}
}

func TestAKeyPairMustBeAPair(t *testing.T) {
	one, other := strings.Fields(must(audit.NewKey())), strings.Fields(must(audit.NewKey()))
	for _, public := range []string{other[1], one[0]} {
		if _, err := audit.NewSigner(one[0] + "\n" + public); err == nil || strings.Contains(err.Error(), one[0]) {
			t.Errorf("got %v", err)
		}
	}
}

func TestCSVCellsAreInert(t *testing.T) {
	for text, want := range map[string]string{"=1+1": "'=1+1", "@x": "'@x", "a;b;=1": "a;b;'=1", "\t-2": "' -2", "a\x1b[2J\u009b": "a [2J ", `a,"b"`: `"a,""b"""`} {
		lines, _, _ := chainOf(t, text)
		var written strings.Builder
		table := audit.NewCSV(&written)
		if err := errors.Join(table.Add([]byte(lines[0])), table.Flush()); err != nil || !strings.Contains(written.String(), ","+want+",") {
			t.Errorf("%q: got %q, %v", text, &written, err)
		}
	}
}
