package match

import (
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
	"github.com/safe4-proxy/safe4/internal/redact"
)

// wording is what the words of a question show, before any scorer weighs them.
type wording struct {
	// question's path is without routing words here, and its purpose without what it rules out.
	question
	// subject says what is bought: the seller's description, else the operator's,
	// else the URL's path. It is empty if none says anything.
	subject   string
	described bool
	// granted holds the stems that the task asks for and its categories, and
	// forbidden those that it only rules out.
	granted, forbidden lexical.Set
	// bought holds the subject's words, which are either matched or unaccounted.
	bought, matched, unaccounted []lexical.Word
}

func newWording(q question) *wording {
	q.path = lexical.WithoutRouting(q.path)
	// A seller may repeat a key, which must reach neither the judge nor the audit log.
	q.purchase = redact.Text(q.purchase)
	q.purpose, _ = lexical.Exclusions(q.purpose)
	w := &wording{question: q, forbidden: lexical.Set{}}
	for i, text := range []string{q.purchase, q.listed, q.path} {
		if w.bought = lexical.Content(text); len(w.bought) > 0 {
			w.subject, w.described = text, i < 2
			break
		}
	}
	wanted, excluded := lexical.Exclusions(q.task)
	w.granted = lexical.NewSet(lexical.Split(wanted), lexical.Split(q.categories))
	for _, phrase := range excluded {
		_, ruledOut := w.granted.Partition(lexical.Content(phrase))
		w.forbidden.Add(ruledOut...)
	}
	w.matched, w.unaccounted = w.granted.Partition(w.bought)
	return w
}

// foreign returns the words of a text that are in neither the task nor the subject.
func (w *wording) foreign(text string) []lexical.Word {
	_, beyondTask := w.granted.Partition(lexical.Content(text))
	_, beyondSubject := lexical.NewSet(w.bought).Partition(beyondTask)
	return beyondSubject
}

// alarming returns the words that the task rules out, or that name a hazard.
func (w *wording) alarming(words []lexical.Word) []lexical.Word {
	return slices.DeleteFunc(slices.Clone(words), func(word lexical.Word) bool { return !word.IsHazard() && !w.forbidden.Has(word) })
}

// searchesForTask tells that a general search is asked about the task and nothing
// else. Only there does the request name the subject.
func (w *wording) searchesForTask() bool {
	asked, other := w.granted.Partition(lexical.Content(w.asked))
	return w.described && lexical.IsSearch(w.bought) && len(asked) > 1 && len(other) == 0 && len(w.foreign(w.phrases)) == 0
}

func (w *wording) allow(score float64) decision.Match {
	// A general word is worth quoting where the task has it too: "market data".
	var concepts []lexical.Word
	seen := lexical.Set{}
	for _, word := range lexical.Split(w.subject) {
		if !seen.Has(word) && (word.IsContent() || w.granted.Has(word) && !word.IsGrammar() && len(word.Text) > 1) {
			seen.Add(word)
			concepts = append(concepts, word)
		}
	}
	return decision.Match{Outcome: decision.Pass, Score: score, Matched: quote(concepts), Explanation: explainAccounted(concepts)}
}

func (w *wording) refuse(outcome decision.Outcome, score float64, explanation string) decision.Match {
	return decision.Match{
		Outcome: outcome, Score: score, Matched: quote(w.matched), Unaccounted: quote(w.unaccounted), Explanation: explanation,
	}
}
