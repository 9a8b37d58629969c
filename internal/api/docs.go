package api

import (
	_ "embed" // the page
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/internal/reply"
)

//go:embed docs.html
var docsSource string

var docsPage = template.Must(template.New("docs").Funcs(template.FuncMap{"fields": fieldsOf, "anchor": (*Operation).id}).Parse(docsSource))

// docsHandler serves a page with no script and no outside asset.
func docsHandler(operations []*Operation) reply.Handler {
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		return docsPage.Execute(w, object{"Overview": Overview, "Version": Version, "Operations": operations})
	}
}

// field is a row of one of the page's tables.
type field struct {
	Name, Type, Description string
	Required                bool
}

// fieldsOf lists an object's members, and theirs, with the prefix before each name.
func fieldsOf(of *schema, prefix string) (fields []field) {
	for _, name := range of.PropertyOrder {
		member := of.Properties[name]
		fields = append(fields, field{prefix + name, typeName(member), member.Description, slices.Contains(of.Required, name)})
		if member.Items != nil {
			member, name = member.Items, name+"[]"
		}
		fields = append(fields, fieldsOf(member, prefix+name+".")...)
	}
	return fields
}

func typeName(of *schema) string {
	names := slices.Clone(of.Types)
	for _, choice := range of.AnyOf {
		names = append(names, typeName(choice))
	}
	switch {
	case of.Items != nil:
		return "list of " + typeName(of.Items)
	case of.Type != "":
		return of.Type
	case len(names) == 0:
		return "any"
	}
	return strings.Join(names, ", or ")
}
