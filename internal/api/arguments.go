package api

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/reply"
)

// Arguments holds a call's arguments as they were sent.
type Arguments map[string]jsontext.Value

// ParseArguments reads a JSON object. No text at all stands for an empty one.
func ParseArguments(text []byte) (Arguments, error) {
	var arguments Arguments
	if len(text) > 0 {
		if err := json.Unmarshal(text, &arguments); err != nil {
			return nil, unreadable(err)
		}
	}
	if arguments == nil {
		arguments = Arguments{}
	}
	return arguments, nil
}

// unreadable says where the JSON is wrong, and quotes no value: one may be a signature.
func unreadable(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return reply.Invalid("The arguments must be a JSON object.")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return reply.Invalid("%.80s is given twice.", strings.TrimPrefix(string(syntax.JSONPointer), "/"))
	}
	return reply.Invalid("The arguments are not valid JSON: see byte %d, at %.80q.", syntax.ByteOffset, syntax.JSONPointer)
}

// parameter is a field of an operation's input.
type parameter struct {
	name     string
	index    []int
	required bool
}

type parameters []parameter

func parametersOf(input reflect.Type, required []string) (all parameters) {
	for _, field := range reflect.VisibleFields(input) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			all = append(all, parameter{name, field.Index, slices.Contains(required, name)})
		}
	}
	return all
}

// fill reads the arguments one by one, so that an error can name its own.
func (all parameters) fill(input reflect.Value, arguments Arguments) error {
	for _, p := range all {
		value := arguments[p.name]
		if value != nil && value.Kind() != 'n' {
			if err := p.read(input.FieldByIndex(p.index), value); err != nil {
				return err
			}
		} else if p.required {
			return reply.Invalid("%s is missing.", p.name)
		}
	}
	return nil
}

// argument is a type that reads itself. Its error follows the argument's name.
type argument interface{ readArgument(jsontext.Value) error }

func (p parameter) read(field reflect.Value, value jsontext.Value) error {
	into := field.Addr().Interface()
	if own, ok := into.(argument); ok {
		if err := own.readArgument(value); err != nil {
			return reply.Invalid("%s %v.", p.name, err)
		}
		return nil
	}
	if json.Unmarshal(value, into) == nil {
		return nil
	}
	// A query has only text, and models often quote numbers, booleans and objects.
	if text, ok := unquote(value); ok && json.Unmarshal([]byte(text), into) == nil {
		return nil
	}
	return reply.Invalid("%s must be %s.", p.name, describe(field.Type()))
}

func unquote(value jsontext.Value) (string, bool) {
	if value.Kind() != '"' {
		return "", false
	}
	text, err := jsontext.AppendUnquote(nil, value)
	return string(text), err == nil
}

func quote(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text) // bytes that are not UTF-8 are replaced
	return value
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list, each item " + describe(t.Elem())
	case reflect.Map:
		return "an object, each value " + describe(t.Elem())
	case reflect.Struct:
		return "an object"
	}
	return "a whole number"
}
