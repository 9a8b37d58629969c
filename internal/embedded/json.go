package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// JSONAdapter is the name of the adapter for Caddy's JSON as an editor saves it.
const JSONAdapter = "json"

func init() { caddyconfig.RegisterAdapter(JSONAdapter, savedJSON{}) }

// IsJSON reports whether a configuration's name says that it is JSON.
func IsJSON(path string) bool { return strings.EqualFold(filepath.Ext(path), ".json") }

// savedJSON takes a byte-order mark, which Caddy does not, and refuses a name
// that is given twice, of which Caddy would take the last.
type savedJSON struct{}

func (savedJSON) Adapt(saved []byte, options map[string]any) ([]byte, []caddyconfig.Warning, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err == nil {
		err = jsonv2.Unmarshal(text, new(jsontext.Value))
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:syntax.ByteOffset], []byte("\n"))
		err = fmt.Errorf("%s:%d: not valid JSON: %w", options["filename"], line, syntax.Err)
	}
	return text, nil, err
}
