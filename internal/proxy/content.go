package proxy

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

// bodyStartBytes is how much of a body the matcher reads.
const bodyStartBytes = 2 << 10

// content is a request's body, and what was found in it. The zero value is no body.
type content struct {
	// A body is either held or streamed.
	held   *body
	upload *guardedBody
	// text is the body decoded and without any payment, or the start of that.
	// It may hold a signature if the body was refused, or if holdsSignature says so.
	text []byte
	// whole is set when text is all of the body.
	whole bool
	found x402.Body
	// quotesExpired is set when text holds payments that can no longer be cashed.
	quotesExpired bool
	// outlivesRequest is set when the answer comes later, on a session's stream.
	outlivesRequest bool
	// err is why the body may not be sent.
	err error

	calls     []x402.Call
	callsRead bool
}

// Pays reports whether a request carries a payment of any kind, or something
// that is refused because it could hide one.
func Pays(header http.Header, rawQuery string, body []byte) bool {
	inHeader, headerErr := x402.FindPayment(header)
	inQuery, _, queryErr := readQuery(rawQuery)
	inBody := &content{held: holdBytes(body)}
	if cmp.Or(headerErr, queryErr, inBody.examine(header, nil, time.Now())) != nil {
		return true
	}
	return cmp.Or(inHeader, inQuery, inBody.found.Payment) != nil || inBody.found.Rails != nil || x402.RequestRails(header) != nil
}

// examine looks for payments in a held body. The allowed rails matter only in one too large to carry a payment.
func (c *content) examine(header http.Header, allowed []string, now time.Time) (err error) {
	if c.held == nil {
		c.whole = true
		return nil
	}
	codings, err := requestCodings(header)
	if err != nil {
		return err
	}
	if c.held.rest != nil {
		return c.examineLarge(codings, allowed)
	}
	if c.text, err = decodeContent(codings, c.held.start, x402.MaxBodyBytes); errors.Is(err, errTooLarge) {
		return c.examineLarge(codings, allowed)
	} else if err != nil {
		return refuseUndecodable(err)
	}
	c.whole = true
	c.found, err = x402.ReadBody(c.text)
	if (err != nil || c.found.Payment != nil) && x402.QuotesOnlyExpired(c.text, now) {
		c.found, c.quotesExpired, err = x402.Body{}, true, nil
	}
	if c.found.Payment != nil {
		c.text = c.found.Unpaid
	} else if err == nil && codings != nil {
		// A seller may ignore Content-Encoding, and read the bytes as they are.
		_, err = io.Copy(io.Discard, x402.NewGuard(c.held.reader(), noteRails(&c.found.Rails, allowed)))
	}
	return err
}

func (c *content) examineLarge(codings, allowed []string) error {
	if codings == nil {
		c.text = c.held.start
	}
	_, err := io.Copy(io.Discard, guardEncoded(c.held.reader(), codings, noteRails(&c.found.Rails, allowed)))
	return err
}

// allCalls lists the JSON-RPC calls in the body.
func (c *content) allCalls() []x402.Call {
	if !c.callsRead {
		c.calls, c.callsRead = x402.ReadCalls(c.text), true
	}
	return c.calls
}

func (c *content) isBatch() bool { return bytes.HasPrefix(bytes.TrimSpace(c.text), []byte("[")) }

// call is the JSON-RPC call that the request is about, or nil: the one that
// carried the payment, or else the one that is not in a batch.
func (c *content) call() *x402.Call {
	if c.found.Call != nil {
		return c.found.Call
	} else if calls := c.allCalls(); len(calls) == 1 && !c.isBatch() {
		return &calls[0]
	}
	return nil
}

// digest is the hash of the body without its payment. It is empty for no body, and for a stream.
func (c *content) digest() string {
	if c.held == nil {
		return ""
	}
	hash := sha256.New()
	if c.whole {
		hash.Write(c.text)
	} else {
		// A spool that cannot be read fails again when it is sent.
		_, _ = io.Copy(hash, c.held.reader())
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// describe tells the firewall what the body asks for.
func (c *content) describe(request *firewall.Request) {
	if call := c.call(); call != nil && c.held != nil {
		describeCall(request, call)
	} else {
		request.BodySHA256, request.BodyStart = c.digest(), startOf(c.text)
	}
	if c.holdsSignature() {
		request.BodyStart = ""
	}
}

func (c *content) holdsSignature() bool { return c.found.Rails != nil || c.quotesExpired }

// describeCall leaves out what changes when a call is made again, such as its id.
func describeCall(request *firewall.Request, call *x402.Call) {
	subject := []byte(call.Subject)
	sum := sha256.Sum256(subject)
	request.Tool, request.BodySHA256, request.BodyStart = call.Tool, hex.EncodeToString(sum[:]), startOf(subject)
}

func startOf(text []byte) string {
	if start := text[:min(len(text), bodyStartBytes)]; !bytes.ContainsRune(start, 0) {
		return string(start)
	}
	return ""
}
