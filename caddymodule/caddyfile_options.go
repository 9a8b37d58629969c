package caddymodule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
)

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
		*into = text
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

// optionalDuration is a duration that may be zero.
func optionalDuration(into *config.Duration) option {
	positive := duration(into)
	lenient := positive
	lenient.parse = func(args []string) error {
		if length, err := caddy.ParseDuration(args[0]); err == nil && length == 0 {
			return nil
		}
		return positive.parse(args)
	}
	return lenient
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

func header(into *map[string]string) option {
	return option{usage: `NAME "VALUE"`, least: 2, most: many, repeats: true, parse: func(args []string) error {
		if *into == nil {
			*into = map[string]string{}
		}
		if _, given := (*into)[args[0]]; given {
			return fmt.Errorf("%.40s is given twice: keep one", args[0])
		}
		(*into)[args[0]] = strings.Join(args[1:], " ")
		_, err := config.CompileHeaders(*into, nil)
		return err
	}}
}

func capOptions(caps *decision.Caps) options {
	return options{"per_payment": money(&caps.PerPayment), "daily": money(&caps.Daily)}
}

// block is an option with a block, and with as many arguments as its usage shows.
func block(usage string, parse func(args []string) error) option {
	count := len(strings.Fields(usage))
	return option{usage: usage + " { … }", least: count, most: count, parse: parse}
}

// blocks is a block that may be given many times.
func blocks[T any](d *caddyfile.Dispenser, usage string, into *[]T, parse func(*caddyfile.Dispenser, []string) (T, error)) option {
	one := block(usage, func(args []string) error {
		item, err := parse(d, args)
		*into = append(*into, item)
		return err
	})
	one.repeats = true
	return one
}
