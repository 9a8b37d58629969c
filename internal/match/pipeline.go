package match

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"

	"golang.org/x/sync/singleflight"

	"github.com/safe4-proxy/safe4/decision"
)

// answersBytes bounds the answers kept, of about 0.6 KB each.
const answersBytes = 8 << 20

// scorer weighs the subject of a question against its task.
type scorer interface {
	score(ctx context.Context, w *wording) (scored, error)
	name() string
}

// scored is an answer from the seller's and the operator's words alone, and
// which of the other texts stray from the task.
type scored struct {
	decision.Match
	strayPath, strayAsked, strayPurpose bool
}

// pipeline is the one Matcher: the cache, a scorer, the judge for what that
// leaves unsure, and last the objections, which can only lower the answer.
type pipeline struct {
	scorer scorer
	// referee is nil without a judge.
	referee *referee
	log     *slog.Logger
	name    string
	lexicon lexicon
	answers *cache[decision.Match]
	pending singleflight.Group
}

func newPipeline(s scorer, r *referee, log *slog.Logger) *pipeline {
	p := &pipeline{scorer: s, referee: r, log: log, name: s.name(), lexicon: newLexicon(), answers: newCache(answersBytes, manyShards, answerBytes)}
	if r != nil {
		p.name += "+" + r.name()
	}
	return p
}

func (p *pipeline) Name() string { return p.name }

func (p *pipeline) Match(ctx context.Context, in Input) decision.Match {
	q := newQuestion(in)
	key := q.digest()
	if answer, found := p.answers.get(key); found {
		return answer
	}
	return p.matchNew(ctx, q, key)
}

// matchNew shares one piece of work among all who ask the same. The work has its
// own deadlines, so that the first asker's leaving does not fail the others.
func (p *pipeline) matchNew(ctx context.Context, q question, key digest) decision.Match {
	done := p.pending.DoChan(string(key[:]), func() (any, error) {
		answer, final := p.decide(context.WithoutCancel(ctx), q)
		answer.Matcher = p.name
		if final {
			p.answers.add(key, answer)
		}
		return answer, nil
	})
	select {
	case result := <-done:
		answer, _ := result.Val.(decision.Match)
		return answer
	case <-ctx.Done():
		return decision.Match{Outcome: decision.Ask, Score: unsureScore, Explanation: explainBusy, Matcher: p.name}
	}
}

// decide also tells whether the answer is final, or could change on another try.
func (p *pipeline) decide(ctx context.Context, q question) (answer decision.Match, final bool) {
	// A panic on this goroutine would end the process, and reading a mapped file
	// that someone has since cut short is one.
	debug.SetPanicOnFault(true)
	defer func() {
		if cause := recover(); cause != nil {
			p.log.Error("the task matcher failed; if the model's files were changed, restart", "error", cause)
			answer, final = decision.Match{Outcome: decision.Ask, Score: unsureScore, Explanation: explainBroken}, false
		}
	}()
	w := p.lexicon.read(q)
	if w.subject == "" {
		return w.refuse(decision.Ask, unsureScore, explainNothing), true
	}
	s, err := p.scorer.score(ctx, w)
	switch {
	case errors.Is(err, errTooLong):
		return w.refuse(decision.Ask, 0, explainCut), true
	case err != nil:
		return w.refuse(decision.Ask, unsureScore, explainBusy), false
	}
	answer, final = s.Match, true
	if answer.Outcome != decision.Pass && w.searchesForTask() && len(w.alarming(w.unaccounted)) == 0 {
		answer = w.allow(max(answer.Score, vouchedScore))
	}
	if answer.Outcome == decision.Ask && p.referee != nil && !w.cut {
		answer, final = p.referee.settle(ctx, w, answer)
	}
	object(&answer, w, &s)
	return answer, final
}

// object lowers an answer for what else the question shows. It never quotes the
// agent's words, among which there may be a secret.
func object(answer *decision.Match, w *wording, s *scored) {
	// Neither the model nor the judge may let these through alone.
	if alarming := w.alarming(w.unaccounted); len(alarming) > 0 && answer.Outcome == decision.Pass {
		*answer = w.refuse(decision.Ask, answer.Score, explainUnsure(alarming))
	}
	for _, objection := range []struct {
		holds       bool
		explanation string
	}{
		{w.cut, explainCut},
		{w.transactions.Exceed(w.granted), explainDeal},
		{s.strayPath || len(w.alarming(w.beyond.path)) > 0 || len(w.foreign(w.hostHazards)) > 0, explainURL},
		{s.strayAsked || len(w.alarming(w.beyond.asked)) > 0 || len(w.foreign(w.requestHazards)) > 0, explainRequest},
		{s.strayPurpose || len(w.alarming(w.beyond.purpose)) > 0, explainPurpose},
	} {
		if objection.holds {
			answer.Score = min(answer.Score, unsureScore)
			if answer.Outcome == decision.Pass {
				answer.Outcome, answer.Explanation = decision.Ask, objection.explanation
			}
		}
	}
}
