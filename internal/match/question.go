package match

import (
	"crypto/sha256"
	"encoding/binary"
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
	// purpose and request are the agent's words; request holds the query and body.
	purpose, request string
	// cut tells that the seller's text or the task has an end that was not read.
	cut bool
}

func newQuestion(in Input) question {
	host, path, query := lexical.SplitURL(clip(in.URL, maxURLBytes))
	return question{
		task:       clip(in.Task, maxTaskBytes),
		categories: clip(strings.Join(in.Categories, ", "), maxTaskBytes),
		listed:     clip(in.Listed, maxPurchaseBytes),
		purchase:   clip(in.Purchase, maxPurchaseBytes),
		host:       plainWords(host),
		path:       plainWords(path, clip(in.Tool, maxURLBytes)),
		purpose:    clip(in.Purpose, maxPurposeBytes),
		request:    plainWords(query, lexical.Unescape(clip(in.Body, maxBodyBytes))),
		cut:        len(in.Purchase) > maxPurchaseBytes || len(in.Task) > maxTaskBytes,
	}
}

func clip(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "")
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
	for _, text := range [...]string{q.task, q.categories, q.listed, q.purchase, q.host, q.path, q.purpose, q.request} {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(text))), text...)
	}
	if q.cut {
		encoded = append(encoded, 1)
	}
	return sha256.Sum256(encoded)
}

// subject returns the text that says what is bought: the seller's description,
// else the operator's, else the URL's path. It is empty if none says anything.
func (q *question) subject() (text string, described bool) {
	for _, text := range []string{q.purchase, q.listed} {
		if len(lexical.Content(text)) > 0 {
			return text, true
		}
	}
	if len(lexical.Content(q.path)) > 0 {
		return q.path, false
	}
	return "", false
}
