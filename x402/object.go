package x402

import (
	"bytes"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// reading collects the first fault in one message, so that code which reads
// many fields checks once, at the end.
type reading struct {
	subject string // what a refusal calls the message, such as "payment"
	err     error
	// opened holds the members of every object opened so far.
	opened []rawjson.Member
}

// readings lends that memory to the messages that every purchase has.
var readings = sync.Pool{New: func() any { return new(reading) }}

// read calls use with the fields of v, which are good only until it returns.
func read[T any](subject string, v rawjson.Value, use func(object) T) (T, error) {
	const mostKept = 256
	r := readings.Get().(*reading)
	r.subject = subject
	result := use(r.open(v))
	err := r.err
	if clear(r.opened); cap(r.opened) <= mostKept {
		*r = reading{opened: r.opened[:0]}
		readings.Put(r)
	}
	return result, err
}

func (r *reading) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// object reads the fields of a JSON object, and faults any field that two decoders could read differently.
type object struct {
	*reading
	members []rawjson.Member
}

func (r *reading) open(v rawjson.Value) object {
	first := len(r.opened)
	for m := range v.Members() {
		r.opened = append(r.opened, m)
	}
	return object{r, r.opened[first:]}
}

func (o object) faultf(key, problem string) {
	if o.err == nil {
		o.err = malformed("The %s's field %q %s.", o.subject, key, problem)
	}
}

// get returns a field, which may be absent.
func (o object) get(key string) rawjson.Value {
	var exact, alias rawjson.Value
	initial := rawjson.Initial(key)
	for i := range o.members {
		switch m := &o.members[i]; {
		case m.Initial != initial || !rawjson.Resembles(m.Name, key):
		case string(m.Name) == key && exact.Raw == nil:
			exact = m.Value
		case string(m.Name) == key:
			o.faultf(key, "is a duplicate key, and decoders disagree on which one counts")
		case bytes.ContainsAny(m.Name, "_-") && alias.Raw == nil:
			alias = m.Value // some software writes pay_to beside payTo
		default:
			o.faultSpelling(key)
		}
	}
	if alias.Raw != nil && !bytes.Equal(alias.Raw, exact.Raw) {
		o.faultSpelling(key)
	}
	return exact
}

func (o object) faultSpelling(key string) {
	o.faultf(key, "appears in another case or spelling, which some decoders read and others ignore")
}

func (o object) has(key string) bool { return o.get(key).Kind() != 0 }

// require returns a field that must be of one kind.
func (o object) require(key string, kind byte, kindName string) rawjson.Value {
	switch v := o.get(key); v.Kind() {
	case kind:
		return v
	case 0:
		o.faultf(key, "is missing")
	default:
		o.faultf(key, "is not "+kindName)
	}
	return rawjson.Value{}
}

func (o object) object(key string) object { return o.open(o.require(key, '{', "an object")) }

func (o object) optionalObject(key string) object {
	if !o.has(key) {
		return object{reading: o.reading}
	}
	return o.object(key)
}

func (o object) string(key string) []byte { return o.require(key, '"', "a string").Bytes() }

// text returns a field of any kind as text, and "" if it is absent.
func (o object) text(key string) string { return textOf(o.get(key)) }

func (o object) address(key string) (a common.Address) {
	if !decodeHex(a[:], o.string(key)) {
		o.faultf(key, "is not an address")
	}
	return a
}

func (o object) word(key string) (w [32]byte) {
	if !decodeHex(w[:], o.string(key)) {
		o.faultf(key, "is not 32 bytes in hex")
	}
	return w
}

func (o object) hex(key string) []byte {
	text := o.string(key)
	data := make([]byte, max(len(text)-2, 0)/2)
	if !decodeHex(data, text) {
		o.faultf(key, "is not hex")
	}
	return data
}

// amount reads a decimal string.
func (o object) amount(key string) uint256.Int {
	n, ok := decimal(string(o.string(key)))
	if !ok {
		o.faultf(key, "is not a whole number in decimal digits, of at most 256 bits")
	}
	return n
}

// integer is amount that also takes a JSON number, if JavaScript would not round it.
func (o object) integer(key string) uint256.Int {
	const exactDigits = 15
	if raw := o.get(key).Raw; len(raw) <= exactDigits && len(raw) > 0 && raw[0] != '"' {
		if n, ok := decimal(string(raw)); ok {
			return n
		}
	}
	return o.amount(key)
}
