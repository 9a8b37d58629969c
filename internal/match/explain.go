package match

import (
	"strings"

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
	explainURL     = "The URL names something that the task does not account for."
	explainRequest = "The request asks for something that the task does not account for."
	explainBusy    = "The matcher had no time for this purchase: try again."
	explainBroken  = "The matcher failed on this purchase: see the log."
	explainDeal    = "The description offers a transaction that the task does not ask for."
	explainPurpose = "The agent's stated purpose is not part of the task."
)

const (
	// unsureScore is the score of a case that cannot be told: just on the refusing side.
	unsureScore = 0.49
	// vouchedScore is the least score of a case that a rule or the judge allows.
	vouchedScore = 0.9
)

func quote(words []lexical.Word) []string {
	texts := lexical.Texts(words[:min(len(words), maxQuotedWords)])
	for i, text := range texts {
		// A copy, so that a cached answer does not keep the description alive.
		texts[i] = strings.Clone(clip(text, maxQuotedBytes))
	}
	return texts
}

func sentence(lead string, words []lexical.Word) string {
	end := "."
	if len(words) > maxQuotedWords {
		end = " and more."
	}
	return lead + ": " + strings.Join(quote(words), " ") + end
}

func explainAccounted(words []lexical.Word) string { return sentence("The task accounts for", words) }

func explainUnaccounted(words []lexical.Word) string {
	return sentence("The task does not account for", words)
}

func explainUnsure(words []lexical.Word) string {
	return sentence("It is not clear that the task accounts for", words)
}

func explainExcluded(words []lexical.Word) string { return sentence("The task rules out", words) }
