package lexical

import (
	"iter"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPlainRunes is the length of the longest run of letters that is taken for
// a word. Longer ones are keys or encoded data.
const maxPlainRunes = 18

// SplitURL returns the host, path and query of a URL, decoded. It accepts any
// text, since a URL that does not parse still has words.
func SplitURL(raw string) (host, path, query string) {
	raw, _, _ = strings.Cut(raw, "#")
	raw, query, _ = strings.Cut(raw, "?")
	if _, rest, found := strings.Cut(raw, "://"); found {
		raw = rest
	}
	host, path, _ = strings.Cut(raw, "/")
	path, query = Unescape(path), Unescape(query)
	if strings.Contains(path, "..") || strings.Contains(path, ";") {
		// What a server drops from a path names no service, so it counts as the query does.
		path, query = resolve(path), query+"&"+path
	}
	return host[strings.LastIndexByte(host, '@')+1:], path, query
}

var segmentParameters = regexp.MustCompile(`;[^/]*`)

// resolve returns a path without parameters, and without the segments that ".." takes back.
func resolve(raw string) string {
	return path.Clean("/" + segmentParameters.ReplaceAllString(strings.ReplaceAll(raw, `\`, "/"), ""))
}

// Unescape decodes percent escapes. A broken one does not hide the others.
func Unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	pieces := strings.Split(text, "%")
	for i, piece := range pieces[1:] {
		if decoded, err := url.PathUnescape("%" + piece); err == nil {
			pieces[i+1] = decoded
		} else {
			pieces[i+1] = " " + piece
		}
	}
	return strings.Join(pieces, "")
}

// UnescapeBody decodes the escapes of a form or of JSON, where they would hide a word.
func UnescapeBody(body string) string {
	const codeLength = len("u0000")
	pieces := strings.Split(Unescape(body), `\`)
	for i := 1; i < len(pieces); i++ {
		piece := pieces[i]
		if code, _, rest, err := strconv.UnquoteChar(`\`+piece[:min(len(piece), codeLength)], 0); err == nil {
			pieces[i] = string(code) + rest + piece[min(len(piece), codeLength):]
		}
	}
	return strings.Join(pieces, "")
}

// subjectKeys name the arguments that say what a request is about.
var subjectKeys = wholeWords(`q query search keyword keywords term topic subject question product item city location
	place destination country company team symbol ticker asset coin`)

// Subjects returns the values of those arguments, from a query, a form or JSON.
// It reads text that is cut short or malformed as far as it can.
func Subjects(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for {
			at := strings.IndexAny(text, ":=")
			if at < 0 {
				return
			}
			key := strings.TrimRight(text[:at], `" `)
			key = key[strings.LastIndexAny(key, `"&_ {,`)+1:]
			text = strings.TrimLeft(text[at+1:], " [")
			if len(key) > maxPlainRunes || !subjectKeys[strings.ToLower(key)] {
				continue
			}
			ends := "&}\n"
			if unquoted, quoted := strings.CutPrefix(text, `"`); quoted {
				text, ends = unquoted, `"`
			}
			end := strings.IndexAny(text, ends)
			if end < 0 {
				end = len(text)
			}
			if !yield(text[:end]) {
				return
			}
			text = text[end:]
		}
	}
}

// Phrases returns the plain words of each value of several words in a query, a form or JSON.
func Phrases(text string) string {
	var words []byte
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(`"&=`, r) }) {
		if strings.ContainsAny(strings.Trim(piece, " \t\r\n:,[]{}"), " +") {
			words = AppendPlain(words, piece)
		}
	}
	return string(words)
}

// AppendPlain appends the plain words of machine text (a path, a query, a
// body), each followed by a space. It parts camelCase and leaves out numbers,
// ids and keys, so that requests which differ only in those read the same.
func AppendPlain(dst []byte, text string) []byte {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !isWordRune(r) }) {
		if !strings.ContainsFunc(run, unicode.IsDigit) {
			dst = appendCamelCase(dst, run)
		}
	}
	return dst
}

// appendCamelCase appends all the words of a run of letters, or none if one of
// them is not plain.
func appendCamelCase(dst []byte, run string) []byte {
	mark, start, afterLower := len(dst), 0, false
	for at, r := range run {
		if afterLower && unicode.IsUpper(r) {
			if !isPlain(run[start:at]) {
				return dst[:mark]
			}
			dst, start = append(append(dst, run[start:at]...), ' '), at
		}
		afterLower = unicode.IsLower(r)
	}
	if !isPlain(run[start:]) {
		return dst[:mark]
	}
	return append(append(dst, run[start:]...), ' ')
}

func isPlain(word string) bool {
	const longestAcronym = 4
	count := utf8.RuneCountInString(word)
	switch {
	case count < 2 || count > maxPlainRunes:
		return false
	case count < len(word):
		return true
	case count >= longestAcronym && !strings.ContainsFunc(word, func(r rune) bool { return unicode.ToLower(r) > 'f' }):
		// A group of a UUID now and then has no digit.
		return false
	}
	return count <= longestAcronym || strings.ContainsAny(word, "aeiouyAEIOUY")
}
