package encoder_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
	"github.com/safe4-proxy/safe4/internal/match/hub/hubtest"
)

func load(t testing.TB) *encoder.Encoder {
	t.Helper()
	e, err := encoder.Load(hubtest.Dir(t))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestAgreesWithSentenceTransformers(t *testing.T) {
	e := load(t)
	file, err := os.ReadFile("testdata/reference.jsonl")
	if err != nil || len(file) == 0 {
		t.Fatal("no reference vectors: ", err)
	}
	encoder.EachKernel(t, func(t *testing.T) {
		for line := range strings.Lines(string(file)) {
			var want struct {
				Text   string
				IDs    []int
				Vector encoder.Vector
			}
			if err := json.Unmarshal([]byte(line), &want); err != nil {
				t.Fatal(err)
			}
			if ids := e.IDs(want.Text); !slices.Equal(ids, want.IDs) {
				t.Errorf("%q: tokens %v, want %v", want.Text, ids, want.IDs)
			}
			for i, x := range e.Encode(want.Text)[0].Vector {
				if !(math.Abs(float64(x-want.Vector[i])) <= 1e-5) {
					t.Fatalf("%q: element %d is %v, want %v", want.Text, i, x, want.Vector[i])
				}
			}
		}
	})
}

func TestNeighboursInABatchChangeNothing(t *testing.T) {
	e := load(t)
	texts := []string{"Hotel search", strings.Repeat("long text ", 200), "", "Gift card, $50", strings.Repeat("price ", 17)}
	for i, together := range e.Encode(texts...) {
		if !slices.Equal(together.Vector, e.Encode(texts[i])[0].Vector) {
			t.Errorf("text %d differs from the same text alone", i)
		}
	}
}

func TestTableAgreesWithDot(t *testing.T) {
	vectors := make([]encoder.Vector, 37)
	for i := range vectors {
		vectors[i] = make(encoder.Vector, encoder.Width)
		for j := range vectors[i] {
			vectors[i][j] = float32(math.Sin(float64(i*j + j)))
		}
		vectors[i].Normalize()
	}
	encoder.EachKernel(t, func(t *testing.T) {
		for i, got := range encoder.NewTable(vectors).Dots(vectors[5]) {
			if want := vectors[i].Dot(vectors[5]); math.Abs(float64(got)-want) > 1e-5 {
				t.Errorf("vector %d: got %v, want %v", i, got, want)
			}
		}
	})
}

func TestLoadNamesTheBrokenFile(t *testing.T) {
	const vocabulary = "[UNK]\n[CLS]\n[SEP]\n"
	header := func(index string) string { return string([]byte{byte(len(index)), 7: 0}) + index }
	for _, c := range []struct{ vocabulary, weights, want string }{
		{"hello\n", "x", "vocab.txt: not a WordPiece"},
		{vocabulary, "version https://git-lfs.github.com/spec/v1", "not a safetensors file"},
		{vocabulary, header("{"), "not a safetensors file"},
		{vocabulary, header(`{"embeddings.word_embeddings.weight":{"dtype":"F32","data_offsets":[0,4608]}}`), "word_embeddings"},
	} {
		dir := t.TempDir()
		for name, content := range map[string]string{encoder.VocabularyFile: c.vocabulary, encoder.WeightsFile: c.weights} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := encoder.Load(dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	e := load(b)
	for _, tokens := range []int{16, 64, 128} {
		b.Run(fmt.Sprint(tokens, "-tokens"), func(b *testing.B) {
			text := strings.Repeat("price ", tokens-2)
			for b.Loop() {
				e.Encode(text)
			}
		})
	}
}
