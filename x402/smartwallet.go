package x402

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/eip712"
	evm "github.com/safe4-proxy/safe4/x402/internal/evmcode"
)

const (
	wordBytes = 32
	// maxWalletSignatureBytes keeps the checking program under the size that chains allow.
	maxWalletSignatureBytes = 16 << 10
	// walletCheckGas covers deploying a wallet and checking a passkey without a precompile.
	walletCheckGas = 5_000_000
)

var (
	// isValidSignature is both the selector of ERC-1271's function and the answer that means yes.
	isValidSignature = []byte{0x16, 0x26, 0xba, 0x7e}
	erc6492Suffix    = bytes.Repeat([]byte{0x64, 0x92}, 16)
)

// walletSignature is a smart wallet's signature and, under ERC-6492, the call that would deploy the wallet.
type walletSignature struct {
	factory           common.Address
	deployment, inner []byte
}

func unwrapSignature(signature []byte) (s walletSignature, ok bool) {
	encoded, wrapped := bytes.CutSuffix(signature, erc6492Suffix)
	if !wrapped {
		return walletSignature{inner: signature}, true
	}
	deployment, hasDeployment := abiBytes(encoded, 1)
	inner, hasInner := abiBytes(encoded, 2)
	if !hasDeployment || !hasInner {
		return s, false
	}
	return walletSignature{common.BytesToAddress(encoded[:wordBytes]), deployment, inner}, true
}

// abiBytes reads the ABI-encoded argument of type bytes at an index.
func abiBytes(encoded []byte, index int) ([]byte, bool) {
	size := func(at int) (int, bool) {
		if at+wordBytes > len(encoded) {
			return 0, false
		}
		n := new(uint256.Int).SetBytes(encoded[at : at+wordBytes])
		return int(n.Uint64()), n.LtUint64(maxWalletSignatureBytes) //nolint:gosec // used only if small
	}
	offset, ok := size(index * wordBytes)
	if !ok {
		return nil, false
	}
	length, ok := size(offset)
	if start := offset + wordBytes; ok && start+length <= len(encoded) {
		return encoded[start : start+length], true
	}
	return nil, false
}

// program is run by eth_call as if to create a contract, so it needs no helper on the chain and changes
// nothing. It deploys the wallet if that has no code, asks it, and returns two words: 1 for yes, and the chain's id.
func (s walletSignature) program(wallet common.Address, digest [32]byte) []byte {
	const answerBytes = 2 * wordBytes // the calls' data lies in memory after the answer
	offset, length := eip712.Uint64(2*wordBytes), eip712.Uint64(uint64(len(s.inner)))
	question := slices.Concat(isValidSignature, digest[:], offset[:], length[:], s.inner, make([]byte, -len(s.inner)&(wordBytes-1)))
	zero, word, address := evm.Int(0), evm.Int(wordBytes), evm.Bytes(wallet[:])

	gasIfUndeployed := evm.Mul.Of(evm.Gas.Of(), evm.IsZero.Of(evm.ExtCodeSize.Of(address)))
	deploy := evm.Call.Of(gasIfUndeployed, evm.Bytes(s.factory[:]), zero, evm.Int(answerBytes), evm.Int(len(s.deployment)), zero, zero)
	ask := evm.StaticCall.Of(evm.Gas.Of(), address, evm.Int(answerBytes+len(s.deployment)), evm.Int(len(question)), zero, word)
	saidYes := evm.And.Of(
		evm.GreaterThan.Of(evm.ReturnDataSize.Of(), evm.Int(wordBytes-1)),
		evm.Equal.Of(evm.Load.Of(zero), evm.Bytes(common.RightPadBytes(isValidSignature, wordBytes))))
	return slices.Concat(
		evm.CopyTail(answerBytes, len(s.deployment)+len(question)),
		evm.Pop.Of(deploy),
		evm.Store.Of(zero, evm.And.Of(saidYes, ask)), // the last argument runs first
		evm.Store.Of(word, evm.ChainID.Of()),
		evm.Return.Of(zero, evm.Int(answerBytes)),
		s.deployment, question)
}

// askWallet checks a signature by ERC-1271 and ERC-6492. Only a clear yes from the right chain passes.
func (c *claim) askWallet(ctx context.Context, chain ethereum.ContractCaller, wallet common.Address, digest [32]byte, signature []byte) error {
	if len(signature) > maxWalletSignatureBytes {
		return malformed("The signature is larger than the limit of %d bytes.", maxWalletSignatureBytes)
	}
	s, ok := unwrapSignature(signature)
	if !ok {
		return badSignature("The signature's ERC-6492 wrapper is broken.")
	}
	answer, err := chain.CallContract(ctx, ethereum.CallMsg{Gas: walletCheckGas, Data: s.program(wallet, digest)}, nil)
	switch {
	case err != nil:
		return &rpcError{c.token.Network, err}
	case len(answer) != 2*wordBytes:
		return &rpcError{c.token.Network, fmt.Errorf("its answer has %d bytes, not %d", len(answer), 2*wordBytes)}
	case eip712.Word(answer[wordBytes:]) != eip712.Uint64(c.token.chainID):
		return &rpcError{c.token.Network, fmt.Errorf("it serves chain %s", new(uint256.Int).SetBytes(answer[wordBytes:]).Dec())}
	case eip712.Word(answer) != eip712.Uint64(1):
		return notSignedBy(canonical(wallet))
	}
	return nil
}

// rpcError leaves out of its text the RPC's URL, which often holds a key, and any echo of the signature.
type rpcError struct {
	network Network
	cause   error
}

func (e *rpcError) Unwrap() error { return e.cause }

func (e *rpcError) Error() string {
	cause := e.cause
	if withURL, ok := errors.AsType[*url.Error](cause); ok {
		cause = withURL.Err
	}
	return fmt.Sprintf("the rpc for %s could not check a smart wallet's signature: %s", e.network, withoutSecrets(cause.Error()))
}
