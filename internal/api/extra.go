package api

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/reply"
)

const maxExtraNameBytes = 64

// restriction matches the folded names by which a caller may mean to narrow what is allowed.
var restriction = regexp.MustCompile(`allow|permit|approv|trusted|whitelist|blacklist|block|deny|denied|forbid|exclu|restrict|constrain|policy|only|` +
	`max|limit|budget|caps?$|counterpart|payee|categor|dry|idempot`)

// extras returns the names of the arguments that an operation does not have.
// Clients and frameworks add their own, which a tolerant operation lets by. It
// still refuses one that may be meant as a check, since that would not be made.
func (all parameters) extras(arguments Arguments, tolerant bool) (names []string, err error) {
	for name, value := range arguments {
		if value.Kind() != 'n' && !slices.ContainsFunc(all, func(p parameter) bool { return p.name == name }) {
			names = append(names, name)
		}
	}
	if len(names) > firewall.MaxListItems {
		return nil, reply.Invalid("%d of the arguments are unknown, and the limit is %d.", len(names), firewall.MaxListItems)
	}
	slices.Sort(names)
	for i, name := range names {
		if !tolerant || len(name) > maxExtraNameBytes || all.mayBeMeant(name) {
			return nil, all.unknown(name)
		}
		names[i] = redact.Text(name)
	}
	return names, nil
}

func (all parameters) mayBeMeant(name string) bool {
	name = fold(name)
	return restriction.MatchString(name) || slices.ContainsFunc(all, func(p parameter) bool {
		known := fold(p.name)
		slips := len(known) / 4
		return max(len(name)-len(known), len(known)-len(name)) <= slips && editDistance(name, known) <= slips
	})
}

func (all parameters) unknown(name string) error {
	if len(all) == 0 {
		return reply.Invalid("%.60q is not an argument: this takes none.", name)
	}
	names := make([]string, len(all))
	for i, p := range all {
		names[i] = p.name
	}
	return reply.Invalid("%.60q is not an argument. These are: %s.", name, strings.Join(names, ", "))
}

// fold keeps a name's letters, in lower case.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// editDistance counts the bytes to add, drop or change to make a into b.
func editDistance(a, b string) int {
	above, row := make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range above {
		above[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			change := above[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, above[j+1]+1, row[j]+1)
		}
		above, row = row, above
	}
	return above[len(b)]
}
