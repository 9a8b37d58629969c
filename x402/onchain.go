package x402

import (
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/contract"
)

// AuthorizationIdentity is the [Terms.Identity] of the EIP-3009 authorization that a token's event names.
func AuthorizationIdentity(n Network, token, payer common.Address, nonce [32]byte) string {
	return identityOn(n, canonical(token), canonical(payer), encodeHex(nonce[:]))
}

func identityOn(n Network, keeper, owner, nonce string) string {
	return string(n) + "/" + keeper + "/" + owner + "/" + nonce
}

// NonceOf returns the [Terms.Nonce] within the identity of a payment by
// [MethodEIP3009], [MethodPermit2] or [MethodSPLTransfer].
func NonceOf(method, identity string) [32]byte {
	text := identity[strings.LastIndexByte(identity, '/')+1:]
	if method == MethodPermit2 {
		nonce, _ := decimal(text)
		return nonce.Bytes32()
	}
	return common.HexToHash(text)
}

// IsCollector reports whether a scheme's EIP-3009 authorizations hand their tokens to this contract.
func IsCollector(scheme string, to common.Address) bool {
	if scheme == SchemeBatch {
		return to == contract.Batch.EIP3009Collector
	}
	return scheme == SchemeAuthCapture && slices.ContainsFunc(contract.Escrows, func(e contract.Vault) bool { return e.EIP3009Collector == to })
}

// ProxyCall is what a transaction asks of an official Permit2 proxy. If the
// transaction succeeded, Permit2 has spent this nonce on moving Amount.
type ProxyCall struct {
	Scheme, Identity            string
	Token, Payer, Payee         common.Address
	Permitted, Deadline, Amount uint256.Int
}

// proxyFunction is a function of a proxy. All its arguments before the signature
// have a fixed size, and skip counts the words before the permit.
type proxyFunction struct {
	scheme string
	skip   int
}

type proxySelector struct {
	proxy    common.Address
	selector [4]byte
}

var proxyFunctions = func() map[proxySelector]proxyFunction {
	const (
		approval, approvalWords = "(uint256,uint256,bytes32,bytes32,uint8),", 5
		exactArguments          = "((address,uint256),uint256,uint256),address,(address,uint256),bytes)"
		uptoArguments           = "((address,uint256),uint256,uint256),uint256,address,(address,address,uint256),bytes)"
	)
	at := func(proxy common.Address, signature string) proxySelector {
		return proxySelector{proxy, [4]byte(crypto.Keccak256([]byte(signature)))}
	}
	return map[proxySelector]proxyFunction{
		at(contract.ExactProxy, "settle("+exactArguments):                    {SchemeExact, 0},
		at(contract.ExactProxy, "settleWithPermit("+approval+exactArguments): {SchemeExact, approvalWords},
		at(contract.UptoProxy, "settle("+uptoArguments):                      {SchemeUpto, 0},
		at(contract.UptoProxy, "settleWithPermit("+approval+uptoArguments):   {SchemeUpto, approvalWords},
	}
}()

// ReadProxyCall reads a transaction that goes straight to a proxy. It is false for any other.
func ReadProxyCall(n Network, to common.Address, input []byte) (call ProxyCall, ok bool) {
	const selectorBytes, wordsRead = 4, 7
	if len(input) < selectorBytes {
		return call, false
	}
	function, known := proxyFunctions[proxySelector{to, [selectorBytes]byte(input)}]
	start := selectorBytes + function.skip*wordBytes
	if !known || len(input) < start+wordsRead*wordBytes {
		return call, false
	}
	words := input[start:]
	next := func() (word uint256.Int) {
		word.SetBytes(words[:wordBytes])
		words = words[wordBytes:]
		return word
	}
	address := func() common.Address {
		word := next()
		return word.Bytes20()
	}
	call.Scheme, call.Token, call.Permitted = function.scheme, address(), next()
	nonce := next()
	call.Deadline, call.Amount = next(), call.Permitted
	if call.Scheme == SchemeUpto {
		call.Amount = next()
	}
	call.Payer, call.Payee = address(), address()
	call.Identity = identityOn(n, MethodPermit2, canonical(call.Payer), nonce.Dec())
	return call, true
}
