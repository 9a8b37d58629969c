package x402

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

const (
	// MaxChallengeBytes bounds each copy of a challenge. The official clients read no more.
	MaxChallengeBytes = 1 << 20
	// MaxOffers bounds the offers of all copies together.
	MaxOffers = 512

	challengeHeader = "Payment-Required"
	// Some sellers use this name for a challenge, and others for a mere flag.
	unofficialChallengeHeader = "X-Payment-Required"
)

// Challenge is a seller's request for payment. It keeps no extensions and no raw bytes.
type Challenge struct {
	Version int
	Offers  []Offer
	// Resource is the URL that the seller claims to be, which may not be the one that was asked.
	Resource string
}

// Size is roughly how many bytes of memory c holds.
func (c *Challenge) Size() int {
	const offerBytes = 640 // the struct, and its usual addresses and numbers
	size, previous := len(c.Resource), ""
	for i := range c.Offers {
		o := &c.Offers[i]
		size += offerBytes
		if o.extra != (extra{name: o.extra.name, version: o.extra.version}) {
			size += offerBytes
		}
		if o.Description != previous { // v2 offers share one string
			size += len(o.Description)
			previous = o.Description
		}
	}
	return size
}

// challengeCopy is a challenge at one of the places where a seller put it.
type challengeCopy struct {
	Challenge
	accepts rawjson.Value
	// rewrite carries an edit of accepts back to that place.
	rewrite func(rawjson.Edit)
}

type challengeCopies []challengeCopy

// add reads v, and keeps it if it holds x402 offers.
func (copies *challengeCopies) add(v rawjson.Value, rewrite func(rawjson.Edit)) error {
	if !looksLikeChallenge(v) {
		return nil
	}
	if len(v.Raw) > MaxChallengeBytes {
		return challengeTooLarge()
	}
	room := MaxOffers
	for _, c := range *copies {
		room -= len(c.Offers)
	}
	c, err := read("challenge", v, func(root object) challengeCopy { return readChallengeCopy(root, room) })
	if err == nil && len(c.Offers) > 0 {
		c.rewrite = rewrite
		*copies = append(*copies, c)
	}
	return err
}

func challengeTooLarge() error {
	return malformed("The seller's challenge is larger than the limit of %d bytes.", MaxChallengeBytes)
}

// looksLikeChallenge also knows one by its entries, since legacy clients pay without a version.
func looksLikeChallenge(v rawjson.Value) bool {
	if v.Find("x402Version").Raw != nil {
		return v.Find("accepts").Raw != nil
	}
	for entry := range v.Find("accepts").Elements() {
		if entry.Find("scheme").Raw != nil && entry.Find("payTo").Raw != nil {
			return true
		}
	}
	return false
}

func readChallengeCopy(root object, maxOffers int) (c challengeCopy) {
	c.Version = 1
	if root.has("x402Version") {
		c.Version = readVersion(root)
	}
	if root.has("accepts") {
		c.accepts = root.require("accepts", '[', "a list")
	}
	resource := root.open(root.get("resource"))
	c.Resource = resource.text("url")
	description := resource.text("description")
	for element := range c.accepts.Elements() {
		if len(c.Offers) == maxOffers {
			root.fail(malformed("The seller's challenge has more than the limit of %d offers.", MaxOffers))
		}
		if root.err != nil {
			break
		}
		o, fault := read("offer", element, func(entry object) Offer {
			o := readOffer(entry, c.Version)
			if o.Description = description; c.Version == 1 || description == "" {
				o.Description = cmp.Or(entry.text("description"), description)
			}
			if url := entry.get("resource"); c.Resource == "" && url.Kind() == '"' {
				c.Resource = textOf(url)
			}
			return o
		})
		o.fault = fault
		c.Offers = append(c.Offers, o)
	}
	return c
}

func readVersion(root object) int {
	switch version := root.get("x402Version"); {
	case string(version.Raw) == "1":
		return 1
	case string(version.Raw) == "2":
		return 2
	case version.Kind() == 0:
		root.faultf("x402Version", "is missing")
	default:
		if _, whole := decimal(string(version.Raw)); whole {
			root.fail(unsupported("x402 version %s is not supported: only 1 and 2 are.", quoted(string(version.Raw))))
		}
		root.faultf("x402Version", "is not the number 1 or 2")
	}
	return 0
}

// merged is one challenge with the offers of every copy, or nil if there are none.
func (copies challengeCopies) merged() *Challenge {
	if len(copies) == 0 {
		return nil
	}
	all := &Challenge{Version: copies[0].Version}
	for _, c := range copies {
		all.Resource = cmp.Or(all.Resource, c.Resource)
		all.Offers = append(all.Offers, c.Offers...)
	}
	return all
}

// keep rewrites each copy that loses an offer.
func (copies challengeCopies) keep(keep []bool) error {
	if all := copies.merged(); all == nil || len(all.Offers) != len(keep) {
		return errors.New("x402: keep needs one entry for each offer of the challenge")
	}
	for _, c := range copies {
		var kept [][]byte
		for entry := range c.accepts.Elements() {
			if keep[0] {
				kept = append(kept, entry.Raw)
			}
			keep = keep[1:]
		}
		if len(kept) < len(c.Offers) {
			c.rewrite(c.accepts.Replace(rawjson.Array(kept)))
		}
	}
	return nil
}

// ReadChallenge reads a 402 answer, whose body is already decompressed. It returns
// nil if the answer holds no x402 offers. If both header and body hold some, all count.
func ReadChallenge(header http.Header, body []byte) (*Challenge, error) {
	copies, err := findChallenges(header, body, nil)
	return copies.merged(), err
}

// KeepOffers drops from every copy of a challenge the offers that keep, indexed as
// [ReadChallenge] lists them, does not mark. All else stays byte for byte. It
// edits the header in place, and returns the new body, or nil if that is unchanged.
func KeepOffers(header http.Header, body []byte, keep []bool) ([]byte, error) {
	var edited []byte
	copies, err := findChallenges(header, body, func(e rawjson.Edit) { edited = rawjson.Apply(body, e) })
	if err == nil {
		err = copies.keep(keep)
	}
	return edited, err
}

func findChallenges(header http.Header, body []byte, rewriteBody func(rawjson.Edit)) (challengeCopies, error) {
	var copies challengeCopies
	unreadable := false
	for _, name := range [...]string{challengeHeader, unofficialChallengeHeader} {
		for i := range header[name] {
			isJSON, err := copies.addHeader(&header[name][i])
			if err != nil {
				return nil, err
			}
			unreadable = unreadable || (!isJSON && name == challengeHeader)
		}
	}
	if rawjson.Trim(body).Kind() == '{' {
		isJSON, err := copies.addBody(body, rewriteBody)
		if err != nil {
			return nil, err
		}
		unreadable = unreadable || (!isJSON && mentionsVersion(body))
	}
	if unreadable && len(copies) == 0 {
		return nil, malformed("The seller's challenge is not valid JSON, nor base64 of it.")
	}
	return copies, nil
}

func mentionsVersion(body []byte) bool { return bytes.Contains(body, []byte(`"x402Version"`)) }

func (copies *challengeCopies) addHeader(value *string) (isJSON bool, err error) {
	if len(*value) > MaxChallengeBytes {
		return false, challengeTooLarge()
	}
	text, isBase64 := decodeHeader(*value)
	v, isJSON := rawjson.Parse(text)
	if !isBase64 || !isJSON {
		return false, nil
	}
	return true, copies.add(v, func(e rawjson.Edit) {
		if edited := rawjson.Apply(text, e); isRawJSON(*value) {
			*value = string(edited)
		} else {
			*value = base64.StdEncoding.EncodeToString(edited) // the one form that every client reads
		}
	})
}

func (copies *challengeCopies) addBody(body []byte, rewrite func(rawjson.Edit)) (isJSON bool, err error) {
	if len(body) > MaxChallengeBytes {
		if mentionsVersion(body[:MaxChallengeBytes]) {
			return false, challengeTooLarge()
		}
		return false, nil
	}
	v, isJSON := rawjson.Parse(body)
	return isJSON, copies.add(v, rewrite)
}
