package rawjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/safe4-proxy/safe4/x402/internal/mutatetest"
)

func TestWalkProperty(t *testing.T) { walkProperty.Check(t) }
func FuzzWalk(f *testing.F)         { walkProperty.Fuzz(f) }

// Walking a document sees what encoding/json sees, at the right offsets.
var walkProperty = mutatetest.Property{
	Samples: []string{` {"a" : [1, -2.5e3 ,true,null,{ }, [ ]], "\u0062\\":"x\"}\\", "a":{"c":"\ud83d"}} `, `[[],"]"]`, `7`},
	Holds: func(t mutatetest.T, input []byte) {
		v, ok := Parse(input)
		if ok != json.Valid(bytes.TrimPrefix(input, byteOrderMark)) {
			t.Fatalf("Parse says %v", ok)
		}
		if !ok || !utf8.Valid(input) {
			return
		}
		if got, want := rebuild(t, input, v), decode(v.Raw); !reflect.DeepEqual(got, want) {
			t.Fatalf("walked %v, want %v", got, want)
		}
	},
}

func decode(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	return value
}

func rebuild(t mutatetest.T, document []byte, v Value) any {
	if !bytes.Equal(document[v.Start:v.End()], v.Raw) {
		t.Fatalf("%s is not at %d", v.Raw, v.Start)
	}
	switch v.Kind() {
	case '{':
		object := map[string]any{}
		for m := range v.Members() {
			object[string(m.Name)] = rebuild(t, document, m.Value)
		}
		return object
	case '[':
		array := []any{}
		for element := range v.Elements() {
			array = append(array, rebuild(t, document, element))
		}
		return array
	case '"':
		return string(v.Bytes())
	default:
		return decode(v.Raw)
	}
}

func TestResembles(t *testing.T) {
	for name, want := range map[string]bool{
		"maxAsk": true, "MAXASK": true, "max_ask": true, "maxaſ\u212a": true, "maxAs": false, "maxAsks": false, "": false, "max.ask": false,
	} {
		if Resembles([]byte(name), "maxAsk") != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}

func TestNamesThatResembleEachOtherHaveOneInitial(t *testing.T) {
	for name, key := range map[string]string{"Salt": "salt", "ſalt": "salt", "_-salt": "salt", "\u212aind": "kind", "İd": "id", "META": "_meta", "_": ""} {
		if !Resembles([]byte(name), key) || Initial([]byte(name)) != Initial(key) {
			t.Errorf("%q is not taken for %q", name, key)
		}
	}
}
