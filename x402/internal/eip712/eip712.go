// Package eip712 hashes the typed messages that x402 wallets sign. All their
// fields are single words, so no reflection or ABI encoder is needed.
package eip712

import (
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"
)

// Word is one encoded field, or a hash.
type Word = [32]byte

// Type is the hash of a struct's definition.
type Type Word

// Domain is a domain separator.
type Domain Word

// newType hashes a definition, which ends with those of the types that it refers to.
func newType(definition string) Type { return Type(text(definition)) }

// Hash is the struct hash of a value of this type.
func (t Type) Hash(fields ...Word) Word { return hash(t[:], fields) }

// Digest is what a wallet signs for a message with this struct hash.
func (d Domain) Digest(message Word) Word { return hash([]byte{0x19, 0x01}, []Word{d, message}) }

// HashWords is Solidity's keccak256(abi.encode(words...)).
func HashWords(words ...Word) Word { return hash(nil, words) }

// Address encodes an address.
func Address(a common.Address) (w Word) {
	copy(w[len(w)-len(a):], a[:])
	return w
}

// AddressOf is the address of an uncompressed public key.
func AddressOf(key []byte) common.Address {
	sum := hash(key[1:], nil)
	return common.BytesToAddress(sum[:])
}

// Uint64 encodes a number.
func Uint64(n uint64) Word { return uint256.NewInt(n).Bytes32() }

func text(s string) Word { return hash([]byte(s), nil) }

// A hasher owns its buffers, since whatever is passed to the state's interface moves to the heap.
type hasher struct {
	state crypto.KeccakState
	input []byte
	sum   Word
}

var hashers = sync.Pool{New: func() any { return &hasher{state: crypto.NewKeccakState()} }}

func hash(prefix []byte, words []Word) Word {
	h := hashers.Get().(*hasher)
	defer hashers.Put(h)
	h.input = append(h.input[:0], prefix...)
	for i := range words {
		h.input = append(h.input, words[i][:]...)
	}
	h.state.Reset()
	_, _ = h.state.Write(h.input) // a sponge cannot fail
	_, _ = h.state.Read(h.sum[:])
	return h.sum
}
