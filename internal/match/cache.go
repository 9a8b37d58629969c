package match

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/safe4-proxy/safe4/decision"
)

// cachedAnswers bounds the answers kept, of under 1 KB each.
const cachedAnswers = 8192

// scorer answers a question. An answer that is not final, because the scorer
// was busy or could not be reached, is not kept.
type scorer interface {
	score(ctx context.Context, q *question) (answer decision.Match, final bool)
	name() string
}

// cached is the Matcher over a scorer.
type cached struct {
	scorer  scorer
	answers *lru.Cache[digest, decision.Match]
}

func newCached(s scorer) *cached {
	return &cached{scorer: s, answers: newLRU[digest, decision.Match](cachedAnswers)}
}

func newLRU[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // It fails only for a size below one.
	return cache
}

func (c *cached) Name() string { return c.scorer.name() }

func (c *cached) Match(ctx context.Context, in Input) decision.Match {
	q := newQuestion(in)
	key := q.digest()
	if answer, found := c.answers.Get(key); found {
		return answer
	}
	answer, final := c.scorer.score(ctx, &q)
	answer.Matcher = c.Name()
	if final {
		c.answers.Add(key, answer)
	}
	return answer
}
