// Package embedded runs the real firewall inside a command, for as long as that
// command lasts.
package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"

	"github.com/safe4-proxy/safe4/caddymodule"
	"github.com/safe4-proxy/safe4/internal/config"
)

// Config is what a command takes from a Caddy configuration.
type Config struct {
	App caddymodule.App
	// Egress holds the options of its safe4_egress, if it has one.
	Egress caddymodule.Egress
	// Console lists where its safe4_console listens.
	Console []string
	// Whole is all of it. It is nil when there is no file.
	Whole *caddy.Config
	// Variables names those that the file reads from the environment, anywhere in it.
	Variables []string
}

var variablePlaceholder = regexp.MustCompile(`\{(?:env\.|\$)(\w+)`)

// Read reads a Caddyfile, or Caddy's JSON. With no path it returns the defaults.
func Read(path string) (*Config, error) {
	if path == "" {
		return new(Config), nil
	}
	text, err := os.ReadFile(path) //nolint:gosec // the user's own argument
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is Read for a file's content.
func Parse(name string, saved []byte) (*Config, error) {
	adapter := "caddyfile"
	if IsJSON(name) || json.Valid(saved) {
		adapter = JSONAdapter
	} else if err := config.CheckSaved(name, saved, true); err != nil {
		return nil, err
	}
	text, _, err := caddyconfig.GetAdapter(adapter).Adapt(saved, map[string]any{"filename": name})
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty", name)
	} else if err != nil {
		return nil, err
	}
	c := &Config{Whole: new(caddy.Config)}
	// Only the file has {$NAME}, and only the JSON has what it imports.
	for _, placeholder := range variablePlaceholder.FindAllSubmatch(slices.Concat(saved, text), -1) {
		c.Variables = append(c.Variables, string(placeholder[1]))
	}
	text = caddy.RemoveMetaFields(text)
	if err := caddy.StrictUnmarshalJSON(text, c.Whole); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if c.Whole.AppsRaw["safe4"] == nil {
		return nil, fmt.Errorf("%s has no safe4 block", name)
	}
	var httpApp struct {
		Servers map[string]struct {
			Listen []string `json:"listen"`
			Routes any      `json:"routes"`
		} `json:"servers"`
	}
	err = caddy.StrictUnmarshalJSON(c.Whole.AppsRaw["safe4"], &c.App)
	if raw := c.Whole.AppsRaw["http"]; raw != nil {
		err = errors.Join(err, json.Unmarshal(raw, &httpApp))
	}
	for _, server := range httpApp.Servers {
		if egress := findHandler(server.Routes, "safe4_egress"); egress != nil {
			err = errors.Join(err, json.Unmarshal(caddyconfig.JSON(egress, nil), &c.Egress))
		}
		if findHandler(server.Routes, "safe4_console") != nil {
			c.Console = server.Listen
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

func findHandler(node any, name string) map[string]any {
	var children []any
	switch node := node.(type) {
	case map[string]any:
		if node["handler"] == name {
			return node
		}
		children = []any{node["handle"], node["routes"]}
	case []any:
		children = node
	}
	for _, child := range children {
		if found := findHandler(child, name); found != nil {
			return found
		}
	}
	return nil
}
