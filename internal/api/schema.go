package api

import (
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/safe4-proxy/safe4/decision"
)

type schema = jsonschema.Schema

// typeSchemas describes the types whose JSON is not what their Go suggests.
var typeSchemas = map[reflect.Type]*schema{
	reflect.TypeFor[decision.Money]():   {Type: "string", Description: "Dollars, as exact decimal text."},
	reflect.TypeFor[decision.Outcome](): {Type: "string", Enum: []any{"pass", "deny", "ask"}},
	reflect.TypeFor[decision.Rate]():    {Type: "string"},
	reflect.TypeFor[jsontext.Value]():   {Description: "Any JSON value."},
	reflect.TypeFor[amount]():           {AnyOf: []*schema{{Type: "string"}, {Type: "number"}}},
	reflect.TypeFor[list]():             {AnyOf: []*schema{{Type: "array", Items: &schema{Type: "string"}}, {Type: "string"}}},
	reflect.TypeFor[payment]():          {AnyOf: []*schema{{Type: "string"}, {Type: "object"}}},
	reflect.TypeFor[wait]():             {Type: "string"},
}

func schemaOf[T any]() *schema {
	inferred, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: typeSchemas})
	if err != nil {
		panic(err) // only a type that cannot be JSON gets here
	}
	return inferred
}

// inputSchema gives each argument one type, since some model APIs take no more.
func inputSchema[T any]() *schema {
	input := schemaOf[T]()
	if input.Properties == nil {
		input.Properties = map[string]*schema{}
	}
	walk(input, dropNull)
	return input
}

// outputSchema leaves room for members that a later version adds.
func outputSchema[T any]() *schema {
	output := schemaOf[T]()
	dropNull(output)
	walk(output, func(part *schema) {
		if part.Properties != nil {
			part.AdditionalProperties = nil
		}
		if slices.Contains(part.Types, "array") {
			dropNull(part) // a nil slice is written as []
		}
	})
	return output
}

func dropNull(part *schema) {
	if len(part.Types) == 2 && part.Types[0] == "null" {
		part.Type, part.Types = part.Types[1], nil
	}
}

func walk(part *schema, visit func(*schema)) {
	if part == nil {
		return
	}
	visit(part)
	walk(part.Items, visit)
	for _, property := range part.Properties {
		walk(property, visit)
	}
}
