// Package x402test is a small x402 buyer and seller for demos, tests and
// benchmarks. Its signatures are real. It panics on a Listing that makes no sense.
package x402test

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

// Listing is something for sale.
type Listing struct {
	Way                        Way          // default: `exact` with EIP-3009
	Version                    int          // 0 means 2
	Description, PayTo, Amount string       // Amount is in atomic units
	Network                    x402.Network // default: Base Sepolia
	Asset                      string       // default: the network's USDC
	TimeoutSeconds             int          // default: 300
}

type object = map[string]any

var builtIn = sync.OnceValue(func() *x402.Reader { return must(x402.NewReader(nil)) })

// complete fills in the defaults, and returns the token's EIP-712 name and version.
func (l *Listing) complete() (name, version string) {
	l.Version, l.TimeoutSeconds = cmp.Or(l.Version, 2), cmp.Or(l.TimeoutSeconds, 300)
	l.Network = must(x402.ParseNetwork(cmp.Or(string(l.Network), "base-sepolia")))
	for _, a := range builtIn().Assets(l.Network) {
		if l.Asset == "" || strings.EqualFold(l.Asset, a.Address) {
			if l.Network.ChainID() != 0 {
				a.Address = common.HexToAddress(a.Address).Hex()
			}
			l.Asset = cmp.Or(l.Asset, a.Address)
			return a.Name, a.Version
		}
	}
	return "USD Coin", "2"
}

// offer is the listing as an entry of `accepts`.
func (l Listing) offer(url string) object {
	name, version := l.complete()
	way, extra := ways[cmp.Or(l.Way, EIP3009)], object{}
	if l.Network.ChainID() != 0 {
		extra["name"], extra["version"] = name, version
	}
	maps.Copy(extra, way.extra)
	entry := object{"scheme": way.scheme, "asset": l.Asset, "payTo": l.PayTo, "maxTimeoutSeconds": l.TimeoutSeconds, "extra": extra}
	if l.Version == 1 {
		entry["network"], entry["maxAmountRequired"] = l.Network.Name(), l.Amount
		entry["resource"], entry["description"], entry["mimeType"] = url, l.Description, "application/json"
	} else {
		entry["network"], entry["amount"] = l.Network, l.Amount
	}
	return entry
}

func (l Listing) resource(url string) object {
	return object{"url": url, "description": l.Description, "mimeType": "application/json"}
}

// Wallet is a buyer's key. It is safe for concurrent use.
type Wallet struct {
	key     *ecdsa.PrivateKey
	address common.Address
}

// NewWallet makes a wallet with a random key.
func NewWallet() *Wallet {
	key := must(crypto.GenerateKey())
	return &Wallet{key: key, address: crypto.PubkeyToAddress(key.PublicKey)}
}

// Address is the wallet's address in canonical form.
func (w *Wallet) Address() string { return hexutil.Encode(w.address[:]) }

// Pay signs a new payment for a listing, and returns the request header that carries it.
func (w *Wallet) Pay(l Listing) (header, value string) {
	var nonce [32]byte
	must(rand.Read(nonce[:]))
	l.complete()
	return w.PayWith(l, nonce, time.Unix(time.Now().Unix()+int64(l.TimeoutSeconds), 0))
}

// PayWith is Pay with a chosen nonce and expiry. The same arguments give the same bytes.
func (w *Wallet) PayWith(l Listing, nonce [32]byte, validBefore time.Time) (header, value string) {
	name, version := l.complete()
	o := order{Listing: l, Wallet: w, nonce: nonce, expiry: uint64(validBefore.Unix()), payment: object{"x402Version": l.Version}}
	o.tokenDomain = eip712.NewDomain(name, version, l.Network.ChainID(), common.HexToAddress(l.Asset))
	payment := o.payment
	payment["payload"] = ways[cmp.Or(l.Way, EIP3009)].payload(o)
	if l.Version == 1 {
		payment["scheme"], payment["network"] = x402.SchemeExact, l.Network.Name()
		return "X-Payment", encode(payment)
	}
	payment["accepted"], payment["resource"] = l.offer(""), l.resource("https://seller.example/resource")
	return "Payment-Signature", encode(payment)
}

// WriteChallenge answers 402. The first offer sets the version and, in v2, the description.
func WriteChallenge(w http.ResponseWriter, r *http.Request, offers ...Listing) {
	url := "http://" + r.Host + r.URL.RequestURI()
	if r.TLS != nil {
		url = "https://" + r.Host + r.URL.RequestURI()
	}
	first := offers[0]
	first.complete()
	var accepts []object
	for _, l := range offers {
		l.Version = first.Version
		accepts = append(accepts, l.offer(url))
	}
	body := object{"x402Version": first.Version, "error": "Payment required", "accepts": accepts}
	if first.Version != 1 {
		body["resource"] = first.resource(url)
		w.Header().Set("Payment-Required", encode(body))
		body = object{"error": "Payment required"}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusPaymentRequired)
	_, _ = w.Write(must(json.Marshal(body))) // a buyer that has gone needs no answer
}

// WriteSettlement sets the header that reports a settled payment, with an invented transaction.
func WriteSettlement(w http.ResponseWriter, version int) {
	var transaction [32]byte
	must(rand.Read(transaction[:]))
	header, network := "Payment-Response", "eip155:84532"
	if version == 1 {
		header, network = "X-Payment-Response", "base-sepolia"
	}
	w.Header().Set(header, encode(object{"success": true, "transaction": hexutil.Encode(transaction[:]), "network": network}))
}

func encode(message object) string {
	return base64.StdEncoding.EncodeToString(must(json.Marshal(message)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic("x402test: " + err.Error())
	}
	return value
}
