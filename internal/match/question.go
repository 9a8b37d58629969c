package match

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/safe4-proxy/safe4/internal/match/lexical"
)

// The most that is read of each text, in bytes.
const (
	maxTaskBytes     = 4096
	maxPurchaseBytes = 2048
	maxURLBytes      = 4096
	maxPurposeBytes  = 1024
	maxBodyBytes     = 4096
)

// question is an Input cut to size, with its machine text reduced to plain
// words. A scorer sees nothing else, so equal questions get equal answers.
type question struct {
	task, categories string
	listed, purchase string
	// path holds the seller's words in the URL, and ends with the tool's name.
	path string
	// These are the agent's words. asked holds the arguments that name the request's
	// subject, and phrases, for a search, all free text.
	purpose, asked, phrases string
	// Only hazards count in the host, and in the rest of the query and the body.
	hostHazards, requestHazards string
	// lane is where slow work queues. It is no part of the digest.
	lane string
	// cut tells that the seller's text or the task has an end that was not read.
	cut bool
}

func newQuestion(in Input) question {
	address := clip(in.URL, maxURLBytes)
	host, path, query := lexical.SplitURL(address)
	body := lexical.UnescapeBody(clip(in.Body, maxBodyBytes))
	q := question{
		task:       clip(in.Task, maxTaskBytes),
		categories: clip(strings.Join(in.Categories, ", "), maxTaskBytes),
		listed:     clip(in.Listed, maxPurchaseBytes),
		purchase:   withoutQueries(clip(in.Purchase, maxPurchaseBytes), address),
		path:       plainWords(path, clip(in.Tool, maxURLBytes)),
		purpose:    clip(in.Purpose, maxPurposeBytes),
		asked:      plainWords(slices.AppendSeq(slices.Collect(lexical.Subjects(query)), lexical.Subjects(body))...),
		cut:        len(in.Purchase) > maxPurchaseBytes || len(in.Task) > maxTaskBytes,

		hostHazards:    lexical.Hazards(plainWords(host)),
		requestHazards: lexical.Hazards(plainWords(query, body)),
	}
	// An agent can write its own task, so a lane for each task would give it any number.
	q.lane = cmp.Or(in.Agent, q.task)
	if lexical.MentionsSearch(q.purchase) || lexical.MentionsSearch(q.listed) {
		q.phrases = lexical.Phrases(query + "&" + body)
	}
	return q
}

func clip(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "")
}

var echoedQuery = regexp.MustCompile(`\?[\w.%\[\]-]+=\S*|(/[^\s?]*)\?\S+`)

// withoutQueries drops the query of a URL that a seller repeats in its
// description. The agent wrote it, and it may hold a key.
func withoutQueries(description, address string) string {
	if !strings.Contains(description, "?") {
		return description
	}
	_, query, _ := strings.Cut(address, "?")
	query = lexical.Unescape(query)
	// Decoded, it has spaces. One that starts with a space could pass for the seller's next sentence.
	for _, decoded := range []string{query, strings.ReplaceAll(query, "+", " ")} {
		if decoded != "" && decoded == strings.TrimSpace(decoded) {
			description = strings.ReplaceAll(description, "?"+decoded, "?_=")
		}
	}
	return echoedQuery.ReplaceAllString(description, "$1")
}

func plainWords(texts ...string) string {
	words := make([]byte, 0, 256)
	for _, text := range texts {
		words = lexical.AppendPlain(words, text)
	}
	return string(words)
}

func (q *question) digest() digest {
	return digestOf(q.task, q.categories, q.listed, q.purchase, q.path, q.purpose, q.asked, q.phrases,
		q.hostHazards, q.requestHazards, strconv.FormatBool(q.cut))
}
