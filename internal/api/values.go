package api

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
)

// MaxWait bounds how long a call waits, since MCP clients give up after a minute.
const MaxWait = 50 * time.Second

const (
	maxAmountBytes = 100
	// maxListBytes has room for the longest list that is allowed, with every byte escaped.
	// One far past the limit would take thirty times its size to read.
	maxListBytes = 8 * firewall.MaxListItems * firewall.MaxNameBytes
)

// scientific is how Python and JavaScript write small numbers, such as 1e-05.
var scientific = regexp.MustCompile(`^-?\d+(\.\d+)?[eE][-+]?\d{1,2}$`)

// amount is dollars, as a JSON string or number. It never passes through a float.
type amount struct{ dollars decision.Money }

func (a *amount) readArgument(value jsontext.Value) (err error) {
	text, quoted := unquote(value)
	switch {
	case len(value) > maxAmountBytes:
		return fmt.Errorf("has %d bytes, and the limit is %d", len(value), maxAmountBytes)
	case value.Kind() == '0':
		text = string(value)
	case !quoted:
		return errors.New(`must be a number of dollars, such as "0.50"`)
	}
	if strings.ContainsAny(text, "eE") && scientific.MatchString(text) {
		exact, _ := new(big.Rat).SetString(text)
		decimals, _ := exact.FloatPrec()
		text = exact.FloatString(decimals)
	}
	if a.dollars, err = decision.ParseMoney(text); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "amount "))
	}
	return nil
}

// list is a JSON list of texts, or one text: items parted by commas, or a list in JSON.
type list []string

func (l *list) readArgument(value jsontext.Value) error {
	if len(value) > maxListBytes {
		return fmt.Errorf("has %d bytes, and the limit is %d items of %d bytes", len(value), firewall.MaxListItems, firewall.MaxNameBytes)
	}
	var items []string
	text, quoted := unquote(value)
	if quoted {
		value = jsontext.Value(text)
	}
	if err := json.Unmarshal(value, &items); quoted && (err != nil || items == nil) {
		items = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' })
	} else if err != nil {
		return errors.New("must be a list of texts")
	}
	// A list with nothing in it stays a list, which is then refused.
	*l = make(list, 0, len(items))
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			*l = append(*l, item)
		}
	}
	return nil
}

// payment is an x402 payment as it was written: base64, or JSON.
type payment string

func (p *payment) readArgument(value jsontext.Value) error {
	if kind := value.Kind(); kind != '"' && kind != '{' {
		return errors.New("must be an x402 payment, as base64 or an object")
	}
	*p = paymentIn(value)
	return nil
}

func paymentIn(value jsontext.Value) payment {
	if text, quoted := unquote(value); quoted {
		return payment(text)
	}
	return payment(value)
}

// wait is a length of time, as 30s or as seconds. A longer one is cut to MaxWait.
type wait time.Duration

func (w *wait) readArgument(value jsontext.Value) error {
	text := strings.Trim(string(value), `"`)
	length, err := time.ParseDuration(text)
	if err != nil {
		length, err = time.ParseDuration(text + "s")
	}
	if err != nil || length < 0 {
		return errors.New("must be a length of time, such as 30s")
	}
	*w = wait(min(length, MaxWait))
	return nil
}
