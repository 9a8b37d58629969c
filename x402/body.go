package x402

import (
	"bytes"

	"github.com/safe4-proxy/safe4/x402/internal/bodyscan"
	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// Place is where in a body a payment stands.
type Place = bodyscan.Place

// The places. PlaceOther is a tool's argument, or anywhere else.
const (
	PlaceOther       = bodyscan.Elsewhere
	PlaceMCP         = bodyscan.MCP
	PlaceA2A         = bodyscan.A2A
	PlaceFacilitator = bodyscan.Facilitator
)

// Body is what a request's body pays with. The zero Body pays nothing.
type Body struct {
	// Rails names the other ways to pay that the body uses.
	Rails []string
	// Payment is the x402 payment, if there is one. The fields below it are set only then.
	Payment *Payment
	Place   Place
	// Unpaid is the body without any copy of the payment.
	Unpaid []byte
	// Call is the JSON-RPC call that carried the payment, as it stands in Unpaid. It is nil for any other body.
	Call *Call
	// TaskID is the A2A task that the payment continues.
	TaskID string
}

// ReadBody examines a whole request body, already decompressed, of any content type.
// It allocates nothing for an ordinary one. It serves for a URL's query too.
func ReadBody(body []byte) (Body, error) {
	found := bodyscan.Scan(body)
	if !found.Pays() {
		return Body{Rails: found.Rails}, nil
	}
	if found.Fault != 0 {
		return Body{}, refuseFault(found.Fault)
	}
	var one onePayment
	for _, text := range found.Payments {
		if err := one.add(text); err != nil {
			return Body{}, err
		}
	}
	b := Body{Rails: found.Rails, Payment: one.payment, Place: found.Place, Unpaid: body}
	// Scanning again after each cut proves that what is left pays nothing.
	for cuts := 0; found.Pays(); cuts++ {
		if found.Fault != 0 || cuts == one.copies {
			return Body{}, malformed("The payment cannot be separated from the rest of the body.")
		}
		b.Unpaid = rawjson.Apply(b.Unpaid, found.Cut)
		found = bodyscan.Scan(b.Unpaid)
	}
	var err error
	if b.Call, err = paidCall(body, b.Unpaid); err != nil {
		return Body{}, err
	}
	if b.Place == PlaceA2A {
		b.TaskID = continuedTask(b.Unpaid)
	}
	return b, nil
}

// continuedTask reads the task of an A2A message, under JSON-RPC or REST. It is empty if decoders could differ on it.
func continuedTask(body []byte) string {
	v, _ := rawjson.Parse(body)
	id, err := read("message", v, func(request object) string {
		if request.has("params") {
			request = request.open(request.get("params"))
		}
		return request.open(request.get("message")).text("taskId")
	})
	if err != nil {
		return ""
	}
	return id
}

func refuseFault(fault bodyscan.Fault) error {
	switch fault {
	case bodyscan.Bare:
		return unsupported("The body holds a signed authorization outside an x402 payment, so its terms cannot be checked.")
	case bodyscan.TooDeep:
		return malformed("The body is nested past the limit of %d levels or %d encodings, so a payment in it could not be seen.",
			bodyscan.MaxDepth, bodyscan.MaxLayers)
	case bodyscan.Recoded:
		return malformed("The body may hold a payment in UTF-16, UTF-32 or percent-encoding: send it as UTF-8 JSON.")
	default:
		return malformed("The body holds a payment whose JSON is broken, or larger than the limit of %d bytes.", MaxPaymentBytes)
	}
}

// paidCall finds the call of a batch that lost a payment. Only one may have, since only one is judged.
func paidCall(body, unpaid []byte) (*Call, error) {
	before, after := messages(body), messages(unpaid)
	if len(before) != len(after) {
		return nil, nil
	}
	var paid *rawjson.Value
	for i := range after {
		if bytes.Equal(before[i].Raw, after[i].Raw) {
			continue
		}
		if paid != nil {
			return nil, malformed("The batch carries its payment in more than one call.")
		}
		paid = &after[i]
	}
	if paid == nil {
		return nil, nil
	}
	return readCall(*paid)
}
