package match

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/encoder"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
	"github.com/safe4-proxy/safe4/internal/match/semantic"
)

const (
	// A pairing takes about 0.7 KB, a finding 0.2 KB, and an encoding 2 KB for each word and part.
	pairingsBytes  = 12 << 20
	findingsBytes  = 4 << 20
	lastingBytes   = 20 << 20
	transientBytes = 8 << 20

	maxTaskTokens = 1024
	// maxPurchaseTokens is what the encoder is sure to read to the end.
	maxPurchaseTokens = encoder.MaxTokens - 2
	// maxStrayBytes bounds what is encoded of each of the agent's texts.
	maxStrayBytes = 120
	// maxWait is how long a new text waits for the encoder.
	maxWait = 5 * time.Second

	// coveredFrom is the score that allows a purchase all of whose words are the task's.
	coveredFrom = 0.5
	// A text strays when it is this surely unrelated to the task, and this unlike the purchase.
	strayRisk, strayLikeness = 0.9, 0.15
	// A text that names the request's subject already strays below this score.
	strayScore = 0.35
	// maxSwapWords is how many words of a text are compared with the task's names.
	maxSwapWords = 6
)

var errTooLong = errors.New("too many tokens")

// meaningScorer scores with the encoder.
type meaningScorer struct {
	encoder *encoder.Encoder
	model   *semantic.Model
	turns   *turns
	// pairings and findings keep what the encoder has shown, and need no turn to read.
	pairings *cache[pairing]
	findings *cache[bool]
	// Descriptions and categories outlast tasks and the agents' texts, so those have a cache of their own.
	lasting, transient *cache[*semantic.Encoding]
}

// pairing is how a subject stands to a task, and what the agent's words are held against.
type pairing struct {
	decision.Match
	tooLong, foreignTask bool
	names                []semantic.Name
}

func (p pairing) bytes() int { return answerBytes(p.Match) + 4*stringBytes*(1+len(p.names)) }

func newMeaningScorer(dir string) (*meaningScorer, error) {
	e, err := encoder.Load(dir)
	if err != nil {
		return nil, err
	}
	model, err := semantic.New(e)
	if err != nil {
		return nil, err
	}
	return &meaningScorer{
		encoder: e, model: model,
		// The other half of the processors is left to payments that need no encoding.
		turns:     newTurns(max(1, runtime.GOMAXPROCS(0)/2)),
		pairings:  newCache(pairingsBytes, manyShards, pairing.bytes),
		findings:  newCache(findingsBytes, manyShards, noBytes[bool]),
		lasting:   newCache(lastingBytes, oneShard, (*semantic.Encoding).Bytes),
		transient: newCache(transientBytes, oneShard, (*semantic.Encoding).Bytes),
	}, nil
}

// name has the version of the rules and thresholds, and then that of the trained file.
func (m *meaningScorer) name() string { return "all-MiniLM-L6-v2/1-" + m.model.Version }

func (m *meaningScorer) score(ctx context.Context, w *wording) (scored, error) {
	g := &weighing{meaningScorer: m, wording: w, ctx: ctx}
	defer g.leaveTurn()
	key := digestOf(w.task, w.categories, w.subject, strconv.FormatBool(w.described))
	if g.pairing = inTurn(g, m.pairings, key, g.pair); g.pairing.tooLong {
		return scored{}, errTooLong
	}
	s := scored{Match: g.pairing.Match}
	if s.Outcome != decision.Deny {
		// Only the foreign words of a request count, so padding it hides nothing.
		s.strayPath = g.strays(w.beyond.path, false) || len(w.beyond.path) > 0 && g.swaps(w.foreign(lastWord(w.path)))
		s.strayAsked = g.strays(w.beyond.asked, true) || g.swaps(w.beyond.asked)
		s.strayPurpose = len(w.beyond.purpose) > 0 && g.strays(lexical.Content(w.purpose), false)
	}
	return s, g.err
}

// lastWord returns the end of a path, which is where it names its subject: /weather/oslo.
func lastWord(path string) string { return path[strings.LastIndexByte(path, ' ')+1:] }

func spell(words []lexical.Word) string { return strings.Join(lexical.Texts(words), " ") }
