package match

import (
	"context"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
)

// Words returns the word-level scorer alone. It allows a purchase only when the
// task and its categories hold every word that says what is bought.
func Words() Matcher { return newCached(wordScorer{}) }

type wordScorer struct{}

func (wordScorer) name() string { return "words/1" }

func (wordScorer) score(_ context.Context, q *question) (decision.Match, bool) {
	subject, _ := q.subject()
	if subject == "" {
		return decision.Match{Outcome: decision.Ask, Score: unsureScore, Explanation: explainNothing}, true
	}
	wanted, excluded := lexical.Exclusions(q.task)
	granted := lexical.NewSet(lexical.Split(wanted), lexical.Split(q.categories))
	bought := lexical.Content(subject)
	matched, unaccounted := granted.Partition(bought)

	answer := decision.Match{
		Outcome: decision.Pass, Score: 1, Explanation: explainAccounted(matched),
		Matched: quote(matched), Unaccounted: quote(unaccounted),
	}
	for _, phrase := range excluded {
		if ruledOut, _ := lexical.NewSet(lexical.Content(phrase)).Partition(unaccounted); len(ruledOut) > 0 {
			lower(&answer, decision.Deny, 0, explainExcluded(ruledOut))
		}
	}
	switch {
	case len(matched) == 0:
		lower(&answer, decision.Deny, 0, explainUnaccounted(unaccounted))
	case len(unaccounted) > 0:
		// Two words in common already make a match more likely than not.
		share := float64(len(matched)) / float64(len(bought))
		lower(&answer, decision.Ask, min(0.9, 0.3+0.1*float64(len(matched))+0.5*share), explainUnaccounted(unaccounted))
	}

	granted.Add(bought...)
	pathMatched, pathForeign := granted.Partition(lexical.Content(q.path))
	if len(pathMatched) == 0 && len(pathForeign) > 1 || slices.ContainsFunc(pathForeign, lexical.Word.IsHazard) {
		lower(&answer, decision.Ask, unsureScore, explainUnaccounted(pathForeign))
	}
	if hasForeignHazard(granted, q.request) {
		lower(&answer, decision.Ask, unsureScore, explainRequest)
	}
	if hasForeignHazard(granted, q.purpose) {
		lower(&answer, decision.Ask, unsureScore, explainPurpose)
	}
	if q.cut {
		lower(&answer, decision.Ask, unsureScore, explainCut)
	}
	return answer, true
}

func hasForeignHazard(granted lexical.Set, text string) bool {
	_, foreign := granted.Partition(lexical.Content(text))
	return slices.ContainsFunc(foreign, lexical.Word.IsHazard)
}
