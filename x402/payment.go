package x402

import (
	"reflect"
	"unicode/utf8"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// MaxPaymentBytes bounds a payment, both as a header's value and as JSON.
const MaxPaymentBytes = 128 << 10

// Payment is a well-formed payment. Nothing in it is proven until [Reader.Verify] returns its Terms.
type Payment struct {
	Version int
	Scheme  string
	Network Network

	accepted  *Offer // nil in v1
	proof     proof
	approvals []approval
}

// String keeps the signature out of logs.
func (p *Payment) String() string { return "x402 " + p.Scheme + " payment on " + string(p.Network) }

// Same reports whether two payments hold the same signatures and claims, however each was written.
func (p *Payment) Same(other *Payment) bool { return reflect.DeepEqual(p, other) }

// OnePayment joins what two parts of a request hold. Either may be nil; two different payments are refused.
func OnePayment(a, b *Payment) (*Payment, error) {
	switch {
	case a == nil:
		return b, nil
	case b == nil || a.Same(b):
		return a, nil
	}
	return nil, malformed("The request carries two different payments.")
}

func paymentTooLarge() error {
	return malformed("The payment is larger than the limit of %d bytes.", MaxPaymentBytes)
}

// ParsePayment reads the JSON of a payment, and refuses any that two decoders could read differently.
func ParsePayment(jsonText []byte) (*Payment, error) {
	if len(jsonText) > MaxPaymentBytes {
		return nil, paymentTooLarge()
	}
	v, ok := rawjson.ParseUnique(jsonText)
	if !ok {
		if _, ok := rawjson.Parse(jsonText); ok {
			return nil, malformed("The payment has a duplicate key, and decoders disagree on which one counts.")
		}
		return nil, malformed("The payment is not valid JSON.")
	}
	if v.Kind() != '{' {
		return nil, malformed("The payment is not a JSON object.")
	}
	p, err := read("payment", v, func(root object) *Payment { return readPayment(root, jsonText) })
	if err != nil {
		return nil, err
	}
	return p, nil
}

func readPayment(root object, jsonText []byte) *Payment {
	p := readEnvelope(root)
	if p.Version == 2 && !utf8.Valid(jsonText) {
		root.fail(malformed("The payment is not valid UTF-8."))
	}
	payload := root.object("payload")
	s, err := schemeFor(p.Scheme, p.Network)
	if root.fail(err); p.Version == 1 && p.Scheme != SchemeExact {
		root.fail(unsupported("The scheme %s is not supported in x402 version 1.", quoted(p.Scheme)))
	}
	if root.err == nil {
		requireOneInstrument(payload)
		p.proof, p.approvals = s.read(payload), readApprovals(root.open(root.get("extensions")))
	}
	return p
}

// readEnvelope reads the unsigned claims. Some clients write those of both versions, which must then agree.
func readEnvelope(root object) *Payment {
	p := &Payment{Version: readVersion(root)}
	if p.Version == 1 && !root.has("accepted") {
		p.Scheme, p.Network = readKind(root)
		return p
	}
	accepted := readOffer(root.object("accepted"), p.Version)
	p.accepted, p.Scheme, p.Network = &accepted, accepted.Scheme, accepted.Network
	if root.has("scheme") && root.text("scheme") != p.Scheme {
		root.faultf("scheme", "differs from the one in accepted")
	}
	if root.has("network") {
		if network, _ := ParseNetwork(root.text("network")); network != p.Network {
			root.faultf("network", "differs from the one in accepted")
		}
	}
	return p
}

// instrumentKeys are the members of a payload that can each move money alone.
var instrumentKeys = []string{
	"authorization", "permit2Authorization", "voucher", "transaction", "openTransaction", "permissionContext", "claims",
}

// requireOneInstrument refuses a payload that leaves a facilitator the choice of what to cash.
func requireOneInstrument(payload object) {
	first := requireAtMostOne(payload, instrumentKeys...)
	if payload.has("deposit") && first != "voucher" && first != "openTransaction" {
		payload.faultf("deposit", "does not belong to this kind of payment")
	}
	if first == "permissionContext" {
		payload.fail(unsupported("An ERC-7710 delegation is not supported: no limit can be read from it."))
	}
}

// requireAtMostOne returns which of the keys an object has.
func requireAtMostOne(o object, keys ...string) (found string) {
	for _, key := range keys {
		switch {
		case !o.has(key):
		case found == "":
			found = key
		default:
			o.fail(malformed("The payment holds both %q and %q, and a facilitator could cash either.", found, key))
		}
	}
	return found
}
