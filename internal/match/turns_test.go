package match

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safe4-proxy/safe4/decision"
)

// slowScorer takes turns as the model does, and a second of fake time for each text.
type slowScorer struct {
	wordScorer
	turns  *turns
	scored int
}

func (s *slowScorer) score(ctx context.Context, w *wording) (scored, error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	leave, err := s.turns.take(ctx, w.lane)
	if err != nil {
		return scored{}, err
	}
	defer leave()
	time.Sleep(time.Second)
	s.scored++
	return s.wordScorer.score(ctx, w)
}

func TestFloodStallsNoOtherPayment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &slowScorer{turns: newTurns(1)}
		m, ctx := newPipeline(slow, nil, noLog), t.Context()
		flooding := func(i int) Input { return forDeck(Input{Purchase: fmt.Sprint("Market data ", i)}) }
		m.Match(ctx, flooding(-1))
		var flood sync.WaitGroup
		answers := make([]decision.Match, 2*maxLaneUsers)
		for i := range answers {
			flood.Go(func() { answers[i] = m.Match(ctx, flooding(i)) })
		}
		synctest.Wait()

		start := time.Now()
		if got := m.Match(ctx, flooding(-1)); got.Outcome != decision.Pass || time.Since(start) > 0 {
			t.Errorf("a text seen before: %+v after %s", got, time.Since(start))
		}
		if got := m.Match(ctx, Input{Task: "Get the weather", Purchase: "Weather"}); got.Outcome != decision.Pass || time.Since(start) > 2*time.Second {
			t.Errorf("another task's new text: %+v after %s", got, time.Since(start))
		}
		flood.Wait()

		shed := slices.IndexFunc(answers, func(answer decision.Match) bool { return answer.Explanation == explainBusy })
		if shed < 0 || answers[shed].Outcome != decision.Ask || len(slow.turns.lanes) > 0 {
			t.Fatalf("first text shed: %d; lanes left: %d", shed, len(slow.turns.lanes))
		}
		if got := m.Match(ctx, flooding(shed)); got.Outcome != decision.Pass {
			t.Errorf("a busy answer was kept: %+v", got)
		}
	})
}

func TestFloodOfTasksStallsNoOtherAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newPipeline(&slowScorer{turns: newTurns(1)}, nil, noLog)
		var flood sync.WaitGroup
		for i := range 50 {
			flood.Go(func() { m.Match(t.Context(), Input{Agent: "loud", Task: fmt.Sprint("Task ", i), Purchase: "Weather"}) })
		}
		synctest.Wait()
		check(t, m, []example{{Input{Agent: "quiet", Task: "Get the weather", Purchase: "Weather"}, allowed}})
		flood.Wait()
	})
}

func TestEqualQuestionsShareOneScoringThatOutlivesTheFirstAsker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &slowScorer{turns: newTurns(1)}
		m, in := newPipeline(slow, nil, noLog), forDeck(Input{Purchase: "Market data"})
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if got := m.Match(gone, in); got.Outcome != decision.Ask {
			t.Errorf("%+v", got)
		}
		var askers sync.WaitGroup
		for range 50 {
			askers.Go(func() { check(t, m, []example{{in, allowed}}) })
		}
		if askers.Wait(); slow.scored != 1 {
			t.Errorf("scored %d times", slow.scored)
		}
	})
}
