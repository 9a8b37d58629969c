package match

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/encoder"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
	"github.com/safe4-proxy/safe4/internal/match/semantic"
)

const (
	// A reading takes about 3 KB for each word and 20 KB for each part.
	cachedTasks     = 64
	cachedPurchases = 64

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
)

var errTooLong = errors.New("too many tokens")

// meaningScorer scores with the encoder.
type meaningScorer struct {
	encoder   *encoder.Encoder
	model     *semantic.Model
	turns     *turns
	tasks     *lru.Cache[[2]string, *semantic.Task]
	purchases *lru.Cache[string, *semantic.Purchase]
}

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
		tasks:     newLRU[[2]string, *semantic.Task](cachedTasks),
		purchases: newLRU[string, *semantic.Purchase](cachedPurchases),
	}, nil
}

// name has the version of the rules and thresholds, and then that of the trained file.
func (m *meaningScorer) name() string { return "all-MiniLM-L6-v2/1-" + m.model.Version }

func (m *meaningScorer) score(ctx context.Context, w *wording) (s scored, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	err = m.turns.take(ctx, w.lane, func() error {
		if m.encoder.Tokens(w.task) > maxTaskTokens || m.encoder.Tokens(lexical.Clean(w.subject)) > maxPurchaseTokens {
			return errTooLong
		}
		task := m.task(w)
		s.Match = m.scoreSubject(w, task)
		if s.Outcome != decision.Deny {
			m.findStrays(w, task, &s)
		}
		return nil
	})
	return s, err
}

func (m *meaningScorer) task(w *wording) *semantic.Task {
	return remember(m.tasks, [2]string{w.task, w.categories}, func() *semantic.Task { return m.model.Task(w.task, w.categories) })
}

func (m *meaningScorer) purchase(text string) *semantic.Purchase {
	return remember(m.purchases, text, func() *semantic.Purchase { return m.model.Purchase(text) })
}

func remember[K comparable, V any](cache *lru.Cache[K, V], key K, compute func() V) V {
	value, found := cache.Get(key)
	if !found {
		value = compute()
		cache.Add(key, value)
	}
	return value
}

func (m *meaningScorer) scoreSubject(w *wording, task *semantic.Task) decision.Match {
	text := semantic.BeyondCategories(w.subject, w.categories)
	if len(lexical.Content(text)) == 0 {
		return w.allow(1)
	}
	purchase := m.purchase(text)
	a := m.model.Assess(task, purchase)
	if !w.described && len(w.matched) > 0 && len(w.unaccounted) > 0 {
		// An agent can often add to a path, so the task's words in it count for nothing.
		rest := m.model.Assess(task, m.purchase(spell(w.unaccounted)))
		a.Outcome, a.Score = min(a.Outcome, rest.Outcome), min(a.Score, rest.Score)
	}

	// However well the rest fits, nothing but an exclusion is left unexplained.
	ruledOut, others := w.forbidden.Partition(w.unaccounted)
	if len(ruledOut) > 0 && len(others) == 0 {
		return w.refuse(decision.Deny, 0, explainExcluded(ruledOut))
	}
	covered := len(w.unaccounted) == 0
	// The encoder finds any two texts in one foreign language alike, and a
	// translation unlike, so there it decides only where the words agree.
	foreign := task.Foreign || purchase.Foreign
	switch {
	case covered && a.Score >= coveredFrom, a.Outcome == decision.Pass && (!foreign || len(w.matched) > len(w.unaccounted)):
		return w.allow(a.Score)
	case covered:
		return w.refuse(decision.Ask, a.Score, explainUnsure(w.bought))
	case a.Outcome != decision.Deny, foreign && len(w.alarming(w.unaccounted)) == 0:
		return w.refuse(decision.Ask, a.Score, explainUnsure(w.unaccounted))
	}

	explanation := explainUnaccounted(w.unaccounted)
	switch _, odd := w.granted.Partition(lexical.Content(m.model.OddPart(task, purchase))); {
	case len(ruledOut) > 0:
		explanation = explainExcluded(ruledOut)
	case a.Worst == semantic.Bundled && len(odd) > 0:
		explanation = explainUnaccounted(odd)
	}
	return w.refuse(decision.Deny, min(a.Score, unsureScore), explanation)
}

func (m *meaningScorer) findStrays(w *wording, task *semantic.Task, s *scored) {
	// One stray word is as likely an id or a name as another subject.
	strays := func(words []lexical.Word, namesSubject bool) bool {
		if len(words) < 2 || task.Foreign {
			return false
		}
		reading := m.purchase(clip(spell(words), maxStrayBytes))
		a := m.model.Assess(task, reading)
		offTask := a.Risks[semantic.Unrelated] > strayRisk || namesSubject && a.Score < strayScore
		return offTask && semantic.Likeness(reading, m.purchase(w.subject)) < strayLikeness
	}
	// Only the foreign words of a request count, so padding it hides nothing.
	s.strayPath = strays(w.foreign(w.path), false) || m.model.Swaps(task, w.foreign(lastWord(w.path)))
	s.strayAsked = strays(w.foreign(w.asked), true) || m.model.Swaps(task, w.foreign(w.asked))
	s.strayPurpose = len(w.foreign(w.purpose)) > 0 && strays(lexical.Content(w.purpose), false)
}

// lastWord returns the end of a path, which is where it names its subject: /weather/oslo.
func lastWord(path string) string { return path[strings.LastIndexByte(path, ' ')+1:] }

func spell(words []lexical.Word) string { return strings.Join(lexical.Texts(words), " ") }
