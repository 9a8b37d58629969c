package caddymodule

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/safe4-proxy/safe4/internal/config"
)

// shellVariable finds a variable as a shell writes it, which as a token anyone could guess.
var shellVariable = regexp.MustCompile(`(^| )\$([A-Z][A-Z0-9_]*($|/)|\{)`)

// Expand replaces {env.NAME} and {file.PATH}. One that comes to nothing is an error.
func Expand(text string) (string, error) {
	if shellVariable.MatchString(text) {
		return "", errors.New("$NAME would be taken as it stands: write a variable as {env.NAME}")
	}
	var empty error
	value, err := caddy.NewReplacer().ReplaceFunc(text, func(placeholder string, value any) (any, error) {
		// Editors end a file with a newline, and some start it with a byte-order mark.
		decoded, _, err := transform.String(unicode.BOMOverride(transform.Nop), caddy.ToString(value))
		trimmed := strings.TrimSpace(decoded)
		if trimmed == "" {
			empty = fmt.Errorf("{%s} %w: set it where safe4 runs", placeholder, config.ErrEmptySecret)
		}
		return trimmed, err
	})
	switch {
	case err != nil:
		return "", err
	case empty != nil:
		return "", empty
	case value == "":
		return "", fmt.Errorf("the value %w", config.ErrEmptySecret)
	}
	return value, nil
}

func (a *App) expandSecret(text string) (string, error) {
	secret, err := Expand(text)
	a.secrets = append(a.secrets, writtenSecret{text, secret})
	return secret, err
}

type writtenSecret struct{ written, value string }

// secretVariables names the environment variables that secrets come from, by
// {env.NAME} or by {$NAME}, which leaves only the value behind.
func (a *App) secretVariables() (names []string) {
	const shortest = 8 // a shorter value could be anything
	named, endings := map[string]bool{}, map[string]bool{}
	var all strings.Builder
	for _, secret := range a.secrets {
		for _, rest := range strings.Split(secret.written, "{env.")[1:] {
			name, _, _ := strings.Cut(rest, "}")
			named[name] = true
		}
		// A value may be the whole secret, or what follows a word such as Bearer.
		for rest, more := secret.value, true; more; _, rest, more = strings.Cut(rest, " ") {
			endings[rest] = true
		}
		all.WriteString(secret.value + "\x00")
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if named[name] || len(value) >= shortest && endings[value] ||
			len(value) >= 2*shortest && value[0] != '/' && strings.Contains(all.String(), value) {
			names = append(names, name)
		}
	}
	return names
}

// keepSecretsOutOfAutosave stops Caddy from saving a copy of a configuration
// that has a secret written out, as {$NAME} leaves it.
func (a *App) keepSecretsOutOfAutosave() {
	whole := wholeConfig(a.ctx)
	if !slices.ContainsFunc(a.secrets, func(secret writtenSecret) bool { return secret.written == secret.value }) || whole.Admin == nil {
		return
	}
	if whole.Admin.Config == nil {
		whole.Admin.Config = new(caddy.ConfigSettings)
	}
	if whole.Admin.Config.Persist == nil {
		whole.Admin.Config.Persist = new(false)
	}
}
