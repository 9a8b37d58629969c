package x402

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"

	"github.com/ethereum/go-ethereum/common"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// sellingTimeoutSeconds is how long a buyer is asked to keep its payment valid, as the SDKs' sellers do.
const sellingTimeoutSeconds = 300

// permit2Only holds the EIP-712 name and version of each built-in token that has no EIP-3009.
var permit2Only = []string{"MegaUSD 1", "Sperax USD 1", "Mezo USD 1", "Stable Coin 1", "USDC 1", "USDC.e 1"}

// Requirements is a version 2 offer, as a seller writes it.
type Requirements struct {
	Scheme            string  `json:"scheme"`
	Network           Network `json:"network"`
	Amount            string  `json:"amount"`
	Asset             string  `json:"asset"`
	PayTo             string  `json:"payTo"`
	MaxTimeoutSeconds int     `json:"maxTimeoutSeconds"`
	Extra             struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"extra"`
}

// Resource is what a seller says that it sells.
type Resource struct {
	URL         string `json:"url"`
	Description string `json:"description"`
	MimeType    string `json:"mimeType"`
}

// NewRequirements asks for a price in dollars, by `exact` with EIP-3009.
func NewRequirements(asset Asset, payTo string, price decision.Money) (Requirements, error) {
	payee, isAddress := asset.Network.address(payTo)
	switch {
	case asset.Network.ChainID() == 0:
		return Requirements{}, errors.New("only an EVM network will do: there a settlement that was cut off can be looked up")
	case !isAddress || common.HexToAddress(payee) == common.Address{}:
		return Requirements{}, fmt.Errorf("%s is no address that can be paid on %s", quoted(payTo), asset.Network)
	case asset.Name == "" || asset.Version == "":
		return Requirements{}, fmt.Errorf(`the asset %s needs its domain, such as eip712 "USD Coin" 2`, asset.Address)
	case asset.Symbol != "" && slices.Contains(permit2Only, asset.Name+" "+asset.Version):
		return Requirements{}, fmt.Errorf("%s on %s cannot be paid by EIP-3009: choose another asset or network", asset.Symbol, asset.Network)
	}
	atomic, _ := new(big.Rat).SetString(price.String())
	unitPrice, _ := new(big.Rat).SetString(asset.USD.String())
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(asset.Decimals)), nil)
	atomic.Mul(atomic, new(big.Rat).SetInt(unit)).Quo(atomic, unitPrice)
	// Rounding down, a buyer never pays more than the price that it was shown.
	whole := new(big.Int).Quo(atomic.Num(), atomic.Denom())
	if whole.Sign() == 0 {
		return Requirements{}, fmt.Errorf("$%s is less than the smallest unit of the asset %s", price, asset.Address)
	}
	offer := Requirements{
		Scheme: SchemeExact, Network: asset.Network, Amount: whole.String(), MaxTimeoutSeconds: sellingTimeoutSeconds,
		Asset: common.HexToAddress(asset.Address).Hex(), PayTo: common.HexToAddress(payee).Hex(),
	}
	offer.Extra.Name, offer.Extra.Version = asset.Name, asset.Version
	return offer, nil
}

// Received is a payment as a seller holds it.
type Received struct {
	*Payment
	// Payload is its signed part, as JSON. It can be cashed.
	Payload []byte
}

// Receive reads a payment that is written as JSON, or as base64 of that.
func Receive(written string) (*Received, error) {
	if len(written) > MaxPaymentBytes {
		return nil, paymentTooLarge()
	}
	text, ok := decodeHeader(written)
	if !ok {
		return nil, malformed("The payment is neither a JSON object nor valid base64.")
	}
	payment, err := ParsePayment(text)
	if err != nil {
		return nil, err
	}
	return &Received{payment, rawjson.Trim(text).Find("payload").Raw}, nil
}

var dollarDecimals = sync.OnceValue(func() map[string]uint8 {
	decimals := map[string]uint8{"USD": 6}
	for _, asset := range builtInAssets() {
		decimals[strings.ToUpper(asset.Symbol)] = asset.Decimals
	}
	return decimals
})

// DollarDecimals returns the precision of USD or a built-in stablecoin, named in any case.
func DollarDecimals(currency string) (decimals uint8, known bool) {
	decimals, known = dollarDecimals()[strings.ToUpper(strings.TrimSpace(currency))]
	return decimals, known
}
