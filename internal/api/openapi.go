package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/selling"
)

type object = map[string]any

// Where an argument stands in a REST request.
const (
	inPath  = "path"
	inQuery = "query"
	inBody  = "body"
)

func openAPIHandler(operations []*Operation) reply.Handler {
	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(openAPI(operations)) })
	return func(w http.ResponseWriter, _ *http.Request) error {
		text, err := document()
		if err == nil {
			reply.JSON(w, http.StatusOK, jsontext.Value(text))
		}
		return err
	}
}

func openAPI(operations []*Operation) object {
	paths := map[string]object{}
	for _, op := range operations {
		method, path := op.methodAndPath()
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = op.openAPI()
	}
	return object{
		"openapi": "3.1.0", "info": object{"title": "safe4", "version": Version, "description": Overview}, "paths": paths,
		"components": object{"securitySchemes": object{"agentToken": object{"type": "http", "scheme": "bearer"}}},
	}
}

func (op *Operation) openAPI() object {
	responses := object{
		strconv.Itoa(op.Status): object{"description": op.Title, "content": jsonContent(op.Output)},
		"default":               object{"description": "An error: nothing was decided.", "content": jsonContent(outputSchema[reply.Error]())},
	}
	security := []object{{"agentToken": []string{}}}
	switch {
	case op.Public:
		security = []object{}
	case op.Sold:
		security = append(security, object{})
		responses["402"] = object{
			"description": "An x402 challenge, also in the Payment-Required header as base64.", "content": jsonContent(outputSchema[selling.Challenge]()),
		}
	}
	described := object{
		"operationId": op.id(), "summary": op.Title, "description": op.Description,
		"security": security, "responses": responses, "parameters": op.openAPIParameters(),
	}
	if body := op.bodySchema(); len(body.Properties) > 0 {
		described["requestBody"] = object{"required": len(body.Required) > 0, "content": jsonContent(body)}
	}
	return described
}

func jsonContent(of *schema) object { return object{"application/json": object{"schema": of}} }

// id is the tool's name, or else one made from the route.
func (op *Operation) id() string {
	if op.Tool != "" {
		return op.Tool
	}
	words := strings.FieldsFunc(strings.ToLower(op.Route), func(r rune) bool { return strings.ContainsRune(" /{}.-", r) })
	return strings.Join(words, "_")
}

func (op *Operation) placeOf(argument string) string {
	switch method, _ := op.methodAndPath(); {
	case slices.Contains(op.pathArguments(), argument):
		return inPath
	case method == http.MethodGet:
		return inQuery
	}
	return inBody
}

func (op *Operation) openAPIParameters() []object {
	all := []object{}
	add := func(name, place, description string, of *schema) {
		all = append(all, object{"name": name, "in": place, "description": description, "schema": of, "required": slices.Contains(op.Input.Required, name)})
	}
	for _, name := range op.Input.PropertyOrder {
		if place, property := op.placeOf(name), op.Input.Properties[name]; place != inBody {
			add(name, place, property.Description, property)
		}
	}
	if op.Keyed {
		add("Idempotency-Key", "header", "A repeat of the request with the same key returns the first answer.", &schema{Type: "string"})
	}
	if op.Sold {
		add("Payment-Signature", "header", "An x402 payment, as base64.", &schema{Type: "string"})
	}
	return all
}

func (op *Operation) bodySchema() *schema {
	body := op.Input.CloneSchemas()
	elsewhere := func(name string) bool { return op.placeOf(name) != inBody }
	body.Required = slices.DeleteFunc(slices.Clone(body.Required), elsewhere)
	body.PropertyOrder = slices.DeleteFunc(slices.Clone(body.PropertyOrder), elsewhere)
	maps.DeleteFunc(body.Properties, func(name string, _ *schema) bool { return elsewhere(name) })
	return body
}
