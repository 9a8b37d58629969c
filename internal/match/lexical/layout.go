package lexical

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Sentences writes a task without the layout that would part a prohibition from
// what it prohibits, which would then read as wanted: wrapped lines, and lists.
func Sentences(task string) string {
	var lines []string
	for line := range strings.SplitSeq(task, "\n") {
		if last := len(lines) - 1; last >= 0 && continues(strings.TrimSpace(lines[last]), strings.TrimSpace(line)) {
			lines[last] = strings.TrimRight(lines[last], " \t\r") + " " + strings.TrimSpace(line)
		} else {
			lines = append(lines, line)
		}
	}
	task = strings.Join(lines, "\n")
	return prohibitedList.ReplaceAllStringFunc(task, func(list string) string {
		parts := prohibitedList.FindStringSubmatch(list)
		var sentences []string
		for item := range strings.SplitSeq(strings.TrimSpace(parts[2]), "\n") {
			sentences = append(sentences, parts[1]+" "+bullet.ReplaceAllString(strings.TrimSpace(item), ""))
		}
		return strings.Join(sentences, "\n")
	})
}

const bulletPattern = `(?:[-*•–]|\d+[.)])[ \t]+`

var (
	bullet = regexp.MustCompile(`^` + bulletPattern)
	// prohibitedList captures a prohibition that ends in a colon, and the lines of its
	// list: those with a bullet, or one line and the short ones after it.
	prohibitedList = regexp.MustCompile(`(?im)\b((?:do not|don['’]?t|must not|never|avoid|exclude|excluding|except)` +
		`(?: (?:buy|purchase|order|book|pay for|use))?)(?: any)?(?: of)?(?: the following| these)?:` +
		`((?:\s*\n[ \t]*` + bulletPattern + `.*)+|\s*\n.*(?:\n[ \t]*[\pL-]+(?: [\pL-]+){0,2}\r?$)*|)`)
)

// dangling holds words that end no sentence.
var dangling = wholeWords(`a an the any and or nor of for to from with without no not never don't except avoid buy purchase`)

// continues tells whether a line goes on with the sentence of the one before it.
func continues(before, line string) bool {
	// A line that is shorter than this was not ended by a margin.
	const narrowestMargin = 50
	if before == "" || line == "" || bullet.MatchString(line) || strings.ContainsAny(before[len(before)-1:], ".!?:;") {
		return false
	}
	first, _ := utf8.DecodeRuneInString(line)
	lastWord := strings.ToLower(Clean(before[strings.LastIndexByte(before, ' ')+1:]))
	return dangling[lastWord] || strings.HasSuffix(before, ",") || len(before) >= narrowestMargin && unicode.IsLower(first)
}
