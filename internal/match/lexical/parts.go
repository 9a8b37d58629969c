package lexical

import (
	"regexp"
	"slices"
	"strings"
)

// Part is a stretch of a text that can stand for one thing.
type Part struct {
	Text string
	// Extra tells that the words before it announce an addition: "plus", "comes with".
	Extra bool
}

const extraMarkers = `\+|\b(?:plus|bundled with|bundle with|together with|along with|comes with|as well as|and also|` +
	`packaged with|combined with|paired with|bonus|(?:and|with|includes|including|also) (?:an?|one|two|free|\d[\d,]*))\b`

var (
	partBreak   = regexp.MustCompile(`(?i)(` + extraMarkers + `)|[.!?,;:](?:\s|$)|\s[-–—/|&]\s|[()\n]|\b(?:and|with|includes)\b`)
	clauseBreak = regexp.MustCompile(`[.!?;:](?:\s|$)|\n`)
	listBreak   = regexp.MustCompile(`,\s(?:and\s)?|\sand\s`)
)

// Parts splits a description wherever a second item could begin.
func Parts(text string) []Part {
	var parts []Part
	from, extra := 0, false
	for _, at := range append(partBreak.FindAllStringSubmatchIndex(text, -1), []int{len(text), len(text), -1}) {
		if piece := strings.TrimSpace(text[from:at[0]]); len(Content(piece)) > 0 {
			parts, extra = append(parts, Part{Text: piece, Extra: extra}), false
		}
		from, extra = at[1], extra || at[2] >= 0
	}
	return parts
}

// Transactions holds the verbs with which a description offers to buy, sell or move something.
type Transactions []Word

// TransactionsIn finds those that a description opens or adds an item with. To an
// encoder, buying gold at today's price is nearly the same as looking that price up.
func TransactionsIn(description string) (verbs Transactions) {
	for i, part := range Parts(description) {
		words := Split(part.Text)
		if i > 0 && !part.Extra || len(words) < 2 {
			continue
		}
		// "Swap quote" and "Buy a weather report" sell information.
		if moving[words[0].Text] && !knowledge.Has(words[1]) || buying[words[0].Text] && !slices.ContainsFunc(words, knowledge.Has) {
			verbs = append(verbs, words[0])
		}
	}
	return verbs
}

// Exceed tells whether one of them is more than the granted words ask for.
func (t Transactions) Exceed(granted Set) bool {
	return slices.ContainsFunc(t, func(verb Word) bool {
		return !granted.Has(verb) && (moving[verb.Text] || granted.meets(pricing) && !granted.meets(acquiring))
	})
}

// Clauses splits a task into the steps that it names.
func Clauses(task string) []string {
	const longSentenceWords = 14
	var clauses []string
	for _, sentence := range clauseBreak.Split(task, -1) {
		pieces := []string{sentence}
		if len(strings.Fields(sentence)) >= longSentenceWords {
			pieces = listBreak.Split(sentence, -1)
		}
		for _, piece := range pieces {
			if len(Content(piece)) > 0 {
				clauses = append(clauses, strings.TrimSpace(piece))
			}
		}
	}
	return clauses
}

// Without returns a text less the words of a set that say what it is about.
func Without(text string, set Set) string {
	var kept []string
	for field := range strings.FieldsSeq(text) {
		if in, out := set.Partition(Content(field)); len(in) == 0 || len(out) > 0 {
			kept = append(kept, field)
		}
	}
	return strings.Join(kept, " ")
}
