package x402

import (
	"cmp"
	"strconv"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// maxFieldBytes bounds each field of an offer but its description. No valid one comes near it.
const maxFieldBytes = 128

// Offer is one way to pay that a seller accepts. Its fields are the seller's
// word, made canonical where they are valid; [Reader.Quote] checks them.
type Offer struct {
	Version      int
	Scheme       string
	Network      Network
	Amount       string // atomic units
	Asset, PayTo string
	// Description is the entry's own in v1, and the challenge's in v2.
	Description string

	timeout string
	extra   extra
	fault   error // why this entry cannot be read, which leaves its neighbours usable
}

// extra holds the members of an offer's `extra` that decide what gets signed.
type extra struct {
	name, version, method, verifyingContract        string
	facilitator, receiverAuthorizer, minDeposit     string
	operator, escrow, policy, feeRecipient          string
	minFee, maxFee, captureDeadline, refundDeadline string
	splits                                          bool
}

func (e *extra) field(m *rawjson.Member) (name string, value *string) {
	for _, f := range [...]struct {
		name  string
		value *string
	}{
		{"name", &e.name}, {"version", &e.version}, {"assetTransferMethod", &e.method},
		{"verifyingContract", &e.verifyingContract}, {"facilitatorAddress", &e.facilitator},
		{"receiverAuthorizer", &e.receiverAuthorizer}, {"minDeposit", &e.minDeposit},
		{"captureAuthorizer", &e.operator}, {"authCaptureEscrow", &e.escrow}, {"policy", &e.policy},
		{"feeRecipient", &e.feeRecipient}, {"minFeeBps", &e.minFee}, {"maxFeeBps", &e.maxFee},
		{"captureDeadline", &e.captureDeadline}, {"refundDeadline", &e.refundDeadline},
	} {
		if m.Initial == rune(f.name[0]) && rawjson.Resembles(m.Name, f.name) {
			return f.name, f.value
		}
	}
	return "", nil
}

func readExtra(o object) (e extra) {
	for i := range o.members {
		// Stopping at the first fault keeps a thousand copies of one key from costing a million steps.
		if name, value := e.field(&o.members[i]); value != nil && o.err == nil {
			*value = o.field(name)
		}
	}
	for range o.get("splits").Elements() {
		e.splits = true
	}
	return e
}

func (o object) field(key string) string { return clip(o.text(key), maxFieldBytes) }

// readOffer reads an entry of `accepts`, or a payment's `accepted`.
func readOffer(entry object, version int) Offer {
	o := Offer{Version: version, timeout: entry.field("maxTimeoutSeconds"), extra: readExtra(entry.optionalObject("extra"))}
	o.Scheme, o.Network = readKind(entry)
	o.Asset, _ = o.Network.address(entry.field("asset"))
	o.PayTo, _ = o.Network.address(entry.field("payTo"))
	amount, v1Amount := entry.field("amount"), entry.field("maxAmountRequired")
	if amount != "" && v1Amount != "" && amount != v1Amount {
		entry.faultf("amount", "differs from its maxAmountRequired")
	}
	o.Amount = cmp.Or(amount, v1Amount)
	return o
}

// readKind reads a scheme and a network. An unknown network stays as it was written.
func readKind(o object) (scheme string, network Network) {
	scheme, name := clip(string(o.string("scheme")), maxFieldBytes), clip(string(o.string("network")), maxFieldBytes)
	network, err := ParseNetwork(name)
	if err != nil {
		return scheme, Network(name)
	}
	return scheme, network
}

// Quote is what a standard client would sign for an offer at a given time. It has no Payer, Identity or Digest.
func (r *Reader) Quote(o Offer, now time.Time) (Terms, error) {
	t, err := o.terms()
	if err != nil {
		return Terms{}, err
	}
	token, err := r.token(o.Network, o.Asset)
	if err != nil {
		return Terms{}, err
	}
	if t.Asset = token.Asset; t.Method == MethodGateway {
		if err := checkGatewayAsset(t.Asset); err != nil {
			return Terms{}, err
		}
	}
	if o.Network.family() == familyEVM {
		t.Expiry, err = o.expiry(now, t.MinValidity())
	}
	return t, err
}

// terms is all of a quote that needs neither the time nor the list of assets.
func (o *Offer) terms() (Terms, error) {
	if o.fault != nil {
		return Terms{}, o.fault
	}
	s, err := schemeFor(o.Scheme, o.Network)
	if err != nil {
		return Terms{}, err
	}
	amount, ok := decimal(o.Amount)
	if !ok {
		return Terms{}, malformed("The amount %s is not a whole number of atomic units.", quoted(o.Amount))
	}
	payee, err := o.address("payTo", o.PayTo)
	if err != nil {
		return Terms{}, err
	}
	t := Terms{
		Version: o.Version, Scheme: o.Scheme, Asset: Asset{Network: o.Network, Address: o.Asset},
		Payees: []string{payee}, Amount: amount,
	}
	err = s.quote(o, &t)
	return t, err
}

func (o *Offer) address(key, text string) (string, error) {
	address, ok := o.Network.address(text)
	if !ok {
		return "", o.notAnAddress(key, text)
	}
	return address, nil
}

func (o *Offer) notAnAddress(key, text string) error {
	return malformed("The offer's %s, %s, is not an address on %s.", key, quoted(text), o.Network)
}

func (o *Offer) evmAddress(key, text string) (common.Address, error) {
	var a common.Address
	if decodeHex(a[:], []byte(text)) {
		return a, nil
	}
	return common.Address{}, o.notAnAddress(key, text)
}

// delegate adds to the terms a party that the offer's `extra` must name.
func (o *Offer) delegate(t *Terms, key, text string) error {
	address, err := o.address(key, text)
	t.Delegates = append(t.Delegates, address)
	return err
}

func (o *Offer) expiry(now time.Time, atLeast time.Duration) (time.Time, error) {
	const v1Default, v2Default = "60", "300"
	text := cmp.Or(o.timeout, v2Default)
	if o.Version == 1 {
		text = cmp.Or(o.timeout, v1Default)
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || !(seconds >= 0) { // the negation also catches NaN
		return time.Time{}, malformed("The offer's maxTimeoutSeconds, %s, is not a number of seconds.", quoted(text))
	}
	seconds = min(max(seconds, atLeast.Seconds()), lastSecond)
	return expiryAt(uint256.NewInt(uint64(max(float64(now.Unix())+seconds, 0)))), nil
}
