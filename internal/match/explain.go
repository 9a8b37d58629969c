package match

import (
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
)

// Bounds on what an answer quotes, since it is written to the audit log.
const (
	maxQuotedWords = 8
	maxQuotedBytes = 32
)

// Explanations that quote nothing.
const (
	explainNothing = "Neither the description nor the URL says what is bought."
	explainCut     = "The task or the description is too long to be read in full."
	explainRequest = "The request asks for something that the task does not account for."
	explainPurpose = "The agent's stated purpose is not part of the task."
)

// unsureScore is the score of a case that cannot be told: just on the refusing side.
const unsureScore = 0.49

func quote(words []lexical.Word) []string {
	texts := lexical.Texts(words[:min(len(words), maxQuotedWords)])
	for i, text := range texts {
		texts[i] = clip(text, maxQuotedBytes)
	}
	return texts
}

func sentence(lead string, words []lexical.Word) string {
	return lead + ": " + strings.Join(quote(words), " ") + "."
}

func explainAccounted(words []lexical.Word) string { return sentence("The task accounts for", words) }

func explainUnaccounted(words []lexical.Word) string {
	return sentence("The task does not account for", words)
}

func explainExcluded(words []lexical.Word) string { return sentence("The task rules out", words) }

// lower caps an answer at an outcome and a score. The explanation stays that of
// the first objection to reach the final outcome.
func lower(answer *decision.Match, outcome decision.Outcome, score float64, explanation string) {
	answer.Score = min(answer.Score, score)
	if outcome < answer.Outcome {
		answer.Outcome, answer.Explanation = outcome, explanation
	}
}
