package match

import (
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
	"github.com/safe4-proxy/safe4/internal/redact"
)

// wording is what the words of a question show, before any scorer weighs them.
type wording struct {
	// question's task is without layout here, its path without routing words, and its purpose without what it rules out.
	question
	*mandate
	*goods
	// described tells that the subject is a description, and not the path.
	described bool
	// The subject's words are either matched or unaccounted.
	matched, unaccounted []lexical.Word
	// beyond holds the words of the other texts that are in neither the task nor the subject.
	beyond struct{ path, asked, purpose []lexical.Word }
}

// mandate holds the words of a task.
type mandate struct {
	// sentences is the task without its layout.
	sentences string
	// granted holds the stems that it asks for with its categories, and forbidden those that it only rules out.
	granted, forbidden lexical.Set
	// textBytes is the length of the texts that the stems point into.
	textBytes int
}

// goods holds the words of what is bought.
type goods struct {
	// subject is the seller's description, else the operator's, else the URL's
	// path. It is empty if none says anything.
	subject      string
	bought       []lexical.Word
	boughtStems  lexical.Set
	transactions lexical.Transactions
}

// A task or a description takes about 1 KB.
const (
	mandatesBytes = 13 << 20
	goodsBytes    = 3 << 20
)

// lexicon keeps the words of tasks and descriptions, which come back with each request.
type lexicon struct {
	mandates *cache[*mandate]
	goods    *cache[*goods]
}

func newLexicon() lexicon {
	const wordBytes = 48
	return lexicon{
		mandates: newCache(mandatesBytes, manyShards, func(m *mandate) int { return m.textBytes + m.granted.Bytes() + m.forbidden.Bytes() }),
		goods: newCache(goodsBytes, manyShards, func(g *goods) int {
			return 3*len(lexical.Clean(g.subject)) + wordBytes*(cap(g.bought)+cap(g.transactions)) + g.boughtStems.Bytes()
		}),
	}
}

func (l lexicon) read(q question) *wording {
	// Copies, so that no cache keeps alive a larger text that these were cut from.
	q.task, q.purchase = strings.Clone(q.task), strings.Clone(q.purchase)
	q.path = lexical.WithoutRouting(q.path)
	q.purpose, _ = lexical.Exclusions(q.purpose)
	w := &wording{question: q}
	w.mandate = l.mandates.remember(digestOf(q.task, q.categories), func() *mandate { return newMandate(q.task, q.categories) })
	w.task = w.sentences
	// A seller may repeat a key, which must reach neither the judge nor the audit log.
	w.goods = l.goods.remember(digestOf(q.purchase, q.listed), func() *goods { return newGoods(redact.Text(q.purchase), q.listed) })
	if w.described = w.subject != ""; !w.described {
		w.goods = newGoods(q.path)
	}
	w.matched, w.unaccounted = w.granted.Partition(w.bought)
	w.beyond.path, w.beyond.asked, w.beyond.purpose = w.foreign(q.path), w.foreign(q.asked), w.foreign(q.purpose)
	return w
}

func newMandate(task, categories string) *mandate {
	task = lexical.Sentences(task)
	wanted, excluded := lexical.Exclusions(task)
	unwanted := strings.Join(excluded, "\n")
	granted := lexical.NewSet(lexical.Split(wanted), lexical.Split(categories))
	_, ruledOut := granted.Partition(lexical.Content(unwanted))
	return &mandate{task, granted, lexical.NewSet(ruledOut), len(task) + len(wanted) + len(categories) + len(unwanted)}
}

// newGoods reads the first of the texts that says anything.
func newGoods(texts ...string) *goods {
	for _, text := range texts {
		if bought := lexical.Content(text); len(bought) > 0 {
			return &goods{text, bought, lexical.NewSet(bought), lexical.TransactionsIn(text)}
		}
	}
	return &goods{}
}

// foreign returns the words of a text that are in neither the task nor the subject.
func (w *wording) foreign(text string) []lexical.Word {
	return slices.DeleteFunc(lexical.Content(text), func(word lexical.Word) bool { return w.granted.Has(word) || w.boughtStems.Has(word) })
}

// alarming returns the words that the task rules out, or that name a hazard.
func (w *wording) alarming(words []lexical.Word) []lexical.Word {
	return slices.DeleteFunc(slices.Clone(words), func(word lexical.Word) bool { return !word.IsHazard() && !w.forbidden.Has(word) })
}

// searchesForTask tells that a general search is asked about the task and nothing
// else. Only there does the request name the subject.
func (w *wording) searchesForTask() bool {
	if !w.described || !lexical.IsSearch(w.bought) {
		return false
	}
	asked, other := w.granted.Partition(lexical.Content(w.asked))
	return len(asked) > 1 && len(other) == 0 && len(w.foreign(w.phrases)) == 0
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
