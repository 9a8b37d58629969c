package caddymodule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/safe4-proxy/safe4/decision"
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
		err := known.parseLine(name, d.RemainingArgs(), block, seen)
		if err == nil && d.NextBlock(d.Nesting()) {
			err = fmt.Errorf("%s takes no block", name)
		}
		if _, known := errors.AsType[located](err); known {
			return err
		} else if err != nil {
			return located{source.Blame(err)}
		}
	}
	return nil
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
	if _, known := errors.AsType[located](err); err != nil && !known {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return err
}

// word is an option with one argument.
func word(usage string, into *string) option {
	return checkedWord(usage, into, func(text string) (string, error) { return text, nil })
}

func checkedWord(usage string, into *string, check func(string) (string, error)) option {
	return option{usage: usage, least: 1, most: 1, parse: func(args []string) (err error) {
		*into, err = check(args[0])
		return err
	}}
}

func choice(into *string, choices []string) option {
	return checkedWord(strings.Join(choices, "|"), into, func(text string) (string, error) { return config.Choose(text, choices) })
}

// phrase is an option whose arguments are one text, with or without quotes.
func phrase(usage string, parse func(text string) error) option {
	return option{usage: usage, least: 1, most: many, parse: func(args []string) error { return parse(strings.Join(args, " ")) }}
}

func sentence(into *string) option {
	return phrase(`"SOME WORDS"`, func(text string) error {
		*into = strings.Trim(text, "“”")
		return nil
	})
}

func money(into **decision.Money) option {
	return phrase("DOLLARS", func(text string) error {
		amount, err := decision.ParseMoney(text)
		*into = &amount
		return err
	})
}

func duration(into *config.Duration) option {
	return option{usage: "DURATION", least: 1, most: 1, parse: func(args []string) error {
		length, err := caddy.ParseDuration(args[0])
		if err != nil || length <= 0 {
			return fmt.Errorf("%q is not a length of time: write it as 90s, 24h or 7d", args[0])
		}
		*into = config.Duration(length)
		return nil
	}}
}

func whole[T uint8 | uint16](set func(T)) option {
	return option{usage: "NUMBER", least: 1, most: 1, parse: func(args []string) error {
		number, err := strconv.ParseUint(args[0], 10, 64)
		if err != nil || number > uint64(^T(0)) {
			return fmt.Errorf("%q is not a whole number from 0 to %d", args[0], ^T(0))
		}
		set(T(number))
		return nil
	}}
}

func flag(into *bool) option {
	return option{parse: func([]string) error {
		*into = true
		return nil
	}}
}

// list is an option whose items may be parted by spaces or commas, and spread
// over several lines.
func list[T any](usage string, into *[]string, check func(string) (T, error)) option {
	return option{usage: usage + "...", least: 1, most: many, repeats: true, parse: func(args []string) error {
		items := strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' })
		if len(items) == 0 {
			return errors.New("the list is empty: name some, or leave the line out")
		}
		for _, item := range items {
			item = strings.TrimSpace(item)
			if _, err := check(item); err != nil {
				return err
			}
			*into = append(*into, item)
		}
		return nil
	}}
}

// block is an option with a block, and with as many arguments as its usage shows.
func block(usage string, parse func(args []string) error) option {
	count := len(strings.Fields(usage))
	return option{usage: usage + " { … }", least: count, most: count, parse: parse}
}

func (o option) repeated() option {
	o.repeats = true
	return o
}
