package lexical

import (
	"regexp"
	"strings"
)

// exclusion finds a phrase that rules something out, and captures that thing,
// up to the end of its clause.
var exclusion = regexp.MustCompile(`(?i)(?:^|[^\pL\d'-])(?:` +
	`no need (?:for|to)|do not|don'?t|must not|mustn't|should not|shouldn't|never|nothing|no|without|avoid|avoiding|` +
	`except|excluding|exclude|skip|leave out|but not|other than|stay away from|not interested in|` +
	`already (?:have|got|booked|bought|own)|(?:am|are) not|` +
	`kein(?:e[nmrs]?)?|ohne|sin|sans|pas d[e']|senza|niente|sem|não|geen|zonder` +
	`)\s+([^.;:!?()\n]+)|` +
	`[,;:.]\s*not\s+([^.;:!?()\n]+)|` +
	`\bleave\s+([^.,;:!?()\n]+?)\s+(?:out|alone)\b|` +
	`([^.,;:!?()\n]+?)\s+(?:is|are)\s+(?:already (?:booked|bought|ordered|paid)|off[ -]limits|out of scope|excluded|forbidden|not (?:needed|allowed|wanted|required))`)

// notAnExclusion finds what follows a negation that sets a bound or states a
// fact: "no more than $5", "don't forget the visa".
var notAnExclusion = regexp.MustCompile(`(?i)^(?:more|less|later|earlier|longer|fewer|matter|idea|forget|miss|know|` +
	`understand|have|mind|remember|exceed|go over|spend (?:more|over)|been|sure|able|familiar)\b`)

// resumes finds where a sentence goes back to what is wanted.
var resumes = regexp.MustCompile(`(?i),?\s+(?:but|just|only|so|because|since|instead|then|and (?:then|tell|give|find|send))\s|` +
	`,\s+(?:and\s+)?(?:i|we|can|could|please|what|how|it|they)\b`)

// pointsBack finds a phrase whose object came earlier: "we have desks, so don't buy any".
var pointsBack = regexp.MustCompile(`(?i)\b(?:any|one|more|them|those|that|it)$`)

// Exclusions parts a task into what it asks for and the phrases that it rules out.
func Exclusions(task string) (wanted string, excluded []string) {
	var kept strings.Builder
	task = Clean(task)
	for {
		found := exclusion.FindStringSubmatchIndex(task)
		if found == nil {
			return strings.TrimSpace(kept.String() + task), excluded
		}
		from, to := captured(found)
		end := found[1]
		if at := resumes.FindStringIndex(task[from:to]); at != nil && to == end {
			to = from + at[0]
			end = to
		}
		if notAnExclusion.MatchString(task[from:to]) {
			kept.WriteString(task[:from])
			task = task[from:]
			continue
		}
		before, phrase := task[:found[0]], strings.TrimSpace(task[from:to])
		if reason, given := strings.CutSuffix(before, ", so"); given && pointsBack.MatchString(phrase) {
			start := strings.LastIndexAny(reason, ".!?\n") + 1
			before, phrase = reason[:start], strings.TrimSpace(reason[start:])
		}
		kept.WriteString(before)
		excluded = append(excluded, phrase)
		task = task[end:]
	}
}

// captured returns the bounds of the one group that took part in a match.
func captured(indexes []int) (from, to int) {
	group := 2
	for indexes[group] < 0 {
		group += 2
	}
	return indexes[group], indexes[group+1]
}
