package caddymodule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/safe4-proxy/safe4/internal/config"
)

// many stands for any number of arguments.
const many = 1 << 20

// option is one kind of line in a Caddyfile block.
type option struct {
	// usage shows the arguments, for the message when their number is wrong.
	usage       string
	least, most int
	repeats     bool
	parse       func(args []string) error
}

type options map[string]option

// located is an error that names its line already.
type located struct{ error }

func (e located) Unwrap() error { return e.error }

func sourceOf(d *caddyfile.Dispenser) config.Source {
	return config.Source(fmt.Sprintf("%s:%d", d.File(), d.Line()))
}

// parse reads the block that follows, if there is one.
func (known options) parse(d *caddyfile.Dispenser, block string) error {
	seen := map[string]bool{}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		name, source := d.Val(), sourceOf(d)
		args, err := arguments(d)
		if err == nil {
			err = known.parseLine(name, args, block, seen)
		}
		if err == nil && d.NextBlock(d.Nesting()) {
			err = fmt.Errorf("%s takes no block", name)
		}
		if _, hasLine := errors.AsType[located](err); hasLine {
			return err
		} else if err != nil {
			return located{source.Blame(err)}
		}
	}
	return nil
}

// arguments reads the rest of a line. It takes curly quotes for straight ones,
// and refuses what Caddy would silently read as part of a value.
func arguments(d *caddyfile.Dispenser) (args []string, err error) {
	open := 0
	for d.NextArg() {
		word, bare := d.Val(), !d.Token().Quoted()
		first, _ := utf8.DecodeRuneInString(word)
		switch {
		case strings.ContainsRune(word, utf8.RuneError):
			return nil, errors.New("this line is not UTF-8: save the file in that encoding")
		case len(args) > 0 && strings.Contains(args[len(args)-1], "\n"):
			// It has run on to the next quote in the file, and taken the limits between with it.
			return nil, errors.New(`a quote is not closed, or one inside the text needs a backslash: \"`)
		case open > 0:
			args[len(args)-1] += " " + word
		case bare && first == '“':
			args = append(args, strings.TrimPrefix(word, "“"))
		case bare && strings.ContainsRune("'‘’”„«", first):
			return nil, fmt.Errorf(`%c is no quote in a Caddyfile: put the value in straight double quotes, "like this"`, first)
		case bare && strings.HasPrefix(word, "<<"):
			return nil, errors.New("a heredoc's << and marker must end the line: remove the space after them")
		default:
			args = append(args, word)
			continue
		}
		if open = max(0, open+strings.Count(word, "“")-strings.Count(word, "”")); open == 0 {
			quoted := args[len(args)-1]
			end := strings.LastIndex(quoted, "”")
			args[len(args)-1] = quoted[:end] + quoted[end+len("”"):]
		}
	}
	if open > 0 {
		return nil, errors.New(`a curly quote is not closed on this line, or before a #: use straight double quotes, "like this"`)
	}
	return args, nil
}

func (known options) parseLine(name string, args []string, block string, seen map[string]bool) error {
	option, found := known[name]
	switch {
	case !found && len(known) == 0:
		return fmt.Errorf("%s takes no options", block)
	case !found:
		return fmt.Errorf("%s has no option %q: use %s", block, name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	case len(args) < option.least || len(args) > option.most:
		return fmt.Errorf("write this line as: %s", strings.TrimSpace(name+" "+option.usage))
	case seen[name] && !option.repeats:
		return fmt.Errorf("%s is given twice in this %s block: keep one", name, block)
	}
	seen[name] = true
	err := option.parse(args)
	if _, hasLine := errors.AsType[located](err); err != nil && !hasLine {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return err
}
