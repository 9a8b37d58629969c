package match

import (
	"context"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
)

// Words returns the word-level scorer alone. It allows a purchase only when the
// task and its categories hold every word that says what is bought.
func Words() Matcher { return newPipeline(wordScorer{}, nil, noLog) }

type wordScorer struct{}

func (wordScorer) name() string { return "words/1" }

func (wordScorer) score(_ context.Context, w *wording) (scored, error) {
	// One stray word is as likely an id or a name as another subject.
	pathKnown, _ := w.boughtStems.Partition(lexical.Content(w.path))
	return scored{
		Match:      scoreWords(w),
		strayPath:  len(pathKnown) == 0 && len(w.beyond.path) > 1,
		strayAsked: len(w.beyond.asked) > 1,
	}, nil
}

func scoreWords(w *wording) decision.Match {
	ruledOut, _ := w.forbidden.Partition(w.unaccounted)
	switch {
	case len(w.unaccounted) == 0:
		return w.allow(1)
	case len(ruledOut) > 0:
		return w.refuse(decision.Deny, 0, explainExcluded(ruledOut))
	case len(w.matched) == 0:
		return w.refuse(decision.Deny, 0, explainUnaccounted(w.unaccounted))
	}
	// Two words in common already make a match more likely than not.
	share := float64(len(w.matched)) / float64(len(w.bought))
	return w.refuse(decision.Ask, min(0.9, 0.3+0.1*float64(len(w.matched))+0.5*share), explainUnaccounted(w.unaccounted))
}
