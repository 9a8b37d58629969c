package match

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"regexp"
	"slices"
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
	// host and path are the seller's words in the URL; path ends with the tool's name.
	host, path string
	// These are the agent's words. request holds all of the query and the body,
	// asked the arguments that name their subject, and phrases, for a search, all free text.
	purpose, request, asked, phrases string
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
		host:       plainWords(host),
		path:       plainWords(path, clip(in.Tool, maxURLBytes)),
		purpose:    clip(in.Purpose, maxPurposeBytes),
		request:    plainWords(query, body),
		asked:      plainWords(slices.AppendSeq(slices.Collect(lexical.Subjects(query)), lexical.Subjects(body))...),
		cut:        len(in.Purchase) > maxPurchaseBytes || len(in.Task) > maxTaskBytes,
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
	// A copy, so that a cache does not keep the whole text alive.
	return strings.Clone(strings.ToValidUTF8(text[:maxBytes], ""))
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

// digest identifies a question. It is a cryptographic hash because a seller who
// could make two questions collide would get the answer to the other one.
type digest [sha256.Size]byte

func (q *question) digest() digest {
	encoded := make([]byte, 0, 1024)
	for _, text := range [...]string{q.task, q.categories, q.listed, q.purchase, q.host, q.path, q.purpose, q.request, q.asked, q.phrases} {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(text))), text...)
	}
	if q.cut {
		encoded = append(encoded, 1)
	}
	return sha256.Sum256(encoded)
}
