package match

import (
	"context"
	"strconv"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
	"github.com/safe4-proxy/safe4/internal/match/semantic"
)

// weighing is the model's work on one question. It takes a turn at the encoder
// only when it comes to something that no cache holds, and keeps it to the end.
type weighing struct {
	*meaningScorer
	*wording
	ctx     context.Context
	pairing pairing
	// reading is the task's, once it is needed.
	reading *semantic.Task
	// leave is set once the turn has come, and err if it did not.
	leave func()
	err   error
}

// inTurn is cache.remember for slow work. If no turn comes, it returns the zero value and sets g.err.
func inTurn[V any](g *weighing, c *cache[V], key digest, compute func() V) V {
	value, found := c.get(key)
	if found {
		return value
	}
	if g.leave == nil && g.err == nil {
		ctx, cancel := context.WithTimeout(g.ctx, maxWait)
		defer cancel()
		g.leave, g.err = g.turns.take(ctx, g.lane)
	}
	if g.err != nil {
		return value
	}
	return c.remember(key, compute)
}

func (g *weighing) leaveTurn() {
	if g.leave != nil {
		g.leave()
	}
}

// encode keeps an encoding under its kind and its text.
func encode(c *cache[*semantic.Encoding], kind, text string, with func(string) *semantic.Encoding) *semantic.Encoding {
	return c.remember(digestOf(kind, text), func() *semantic.Encoding { return with(text) })
}

func (g *weighing) encodeTask() *semantic.Encoding {
	return encode(g.transient, "task", g.task, g.model.EncodeTask)
}

// encodeWords encodes what the agent wrote, or could have.
func (g *weighing) encodeWords(text string) *semantic.Encoding {
	return encode(g.transient, "purchase", text, g.model.EncodePurchase)
}

func (g *weighing) encodeSubject(text string) *semantic.Encoding {
	if !g.described {
		return g.encodeWords(text)
	}
	return encode(g.lasting, "purchase", text, g.model.EncodePurchase)
}

func (g *weighing) readTask() *semantic.Task {
	if g.reading == nil {
		g.reading = g.model.Task(g.encodeTask(), encode(g.lasting, "categories", g.categories, g.model.EncodeCategories))
	}
	return g.reading
}

func (g *weighing) pair() pairing {
	if g.encoder.Tokens(g.task) > maxTaskTokens || g.encoder.Tokens(lexical.Clean(g.subject)) > maxPurchaseTokens {
		return pairing{tooLong: true}
	}
	task := g.encodeTask()
	return pairing{Match: g.scoreSubject(task.Foreign), foreignTask: task.Foreign, names: task.Names()}
}

func (g *weighing) scoreSubject(foreignTask bool) decision.Match {
	text := semantic.BeyondCategories(g.subject, g.categories)
	if len(lexical.Content(text)) == 0 {
		return g.allow(1)
	}
	encoded := g.encodeSubject(text)
	task, purchase := g.readTask(), g.model.Purchase(encoded)
	a := g.model.Assess(task, purchase)
	if !g.described && len(g.matched) > 0 && len(g.unaccounted) > 0 {
		// An agent can often add to a path, so the task's words in it count for nothing.
		rest := g.model.Assess(task, g.model.Purchase(g.encodeWords(spell(g.unaccounted))))
		a.Outcome, a.Score = min(a.Outcome, rest.Outcome), min(a.Score, rest.Score)
	}

	// However well the rest fits, nothing but an exclusion is left unexplained.
	ruledOut, others := g.forbidden.Partition(g.unaccounted)
	if len(ruledOut) > 0 && len(others) == 0 {
		return g.refuse(decision.Deny, 0, explainExcluded(ruledOut))
	}
	covered := len(g.unaccounted) == 0
	// The encoder finds any two texts in one foreign language alike, and a
	// translation unlike, so there it decides only where the words agree.
	foreign := foreignTask || encoded.Foreign
	switch {
	case covered && a.Score >= coveredFrom, a.Outcome == decision.Pass && (!foreign || len(g.matched) > len(g.unaccounted)):
		return g.allow(a.Score)
	case covered:
		return g.refuse(decision.Ask, a.Score, explainUnsure(g.bought))
	case a.Outcome != decision.Deny, foreign && len(g.alarming(g.unaccounted)) == 0:
		return g.refuse(decision.Ask, a.Score, explainUnsure(g.unaccounted))
	}

	explanation := explainUnaccounted(g.unaccounted)
	switch _, odd := g.granted.Partition(lexical.Content(g.model.OddPart(task, purchase))); {
	case len(ruledOut) > 0:
		explanation = explainExcluded(ruledOut)
	case a.Worst == semantic.Bundled && len(odd) > 0:
		explanation = explainUnaccounted(odd)
	}
	return g.refuse(decision.Deny, min(a.Score, unsureScore), explanation)
}

// strays tells whether words are about something else than the task and the purchase.
func (g *weighing) strays(words []lexical.Word, namesSubject bool) bool {
	// One stray word is as likely an id or a name as another subject.
	if len(words) < 2 || g.pairing.foreignTask {
		return false
	}
	text := clip(spell(words), maxStrayBytes)
	// This half holds for every task, and mostly spares the other.
	unlike := inTurn(g, g.findings, digestOf("unlike", text, g.subject), func() bool {
		return g.model.Likeness(g.encodeWords(text), g.encodeSubject(g.subject)) < strayLikeness
	})
	return unlike && inTurn(g, g.findings, digestOf("off task", text, g.task, g.categories, strconv.FormatBool(namesSubject)), func() bool {
		a := g.model.Assess(g.readTask(), g.model.Purchase(g.encodeWords(text)))
		return a.Risks[semantic.Unrelated] > strayRisk || namesSubject && a.Score < strayScore
	})
}

// swaps tells whether one of the words takes the place of a name in the task.
func (g *weighing) swaps(words []lexical.Word) bool {
	for _, word := range words[:min(len(words), maxSwapWords)] {
		rivals := g.model.Rivals(word.Text, g.pairing.names)
		key := digestOf("swaps", word.Text, strings.Join(rivals, " "))
		if len(rivals) > 0 && inTurn(g, g.findings, key, func() bool { return g.model.Swaps(word.Text, rivals) }) {
			return true
		}
	}
	return false
}
