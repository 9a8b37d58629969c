package x402

import (
	"context"
	"errors"
	"slices"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
)

// ErrNoChain means that a network has no client.
var ErrNoChain = errors.New("there is no rpc for the network")

var authorizationState = crypto.Keccak256([]byte("authorizationState(address,bytes32)"))[:4]

// NonceUsed asks a token whether an EIP-3009 nonce is spent, as of the latest block.
func (r *Reader) NonceUsed(ctx context.Context, network Network, token, payer string, nonce [32]byte) (bool, error) {
	var chain ethereum.ContractCaller
	if r.Chains != nil {
		chain = r.Chains(network)
	}
	if chain == nil {
		return false, ErrNoChain
	}
	call := ethereum.CallMsg{To: new(common.HexToAddress(token)), Data: slices.Concat(authorizationState, common.HexToHash(payer).Bytes(), nonce[:])}
	answer, err := chain.CallContract(ctx, call, nil)
	if err != nil || len(answer) != common.HashLength {
		return false, errors.New("the rpc did not say whether the nonce is used") // its own error may quote a key
	}
	return answer[common.HashLength-1] == 1, nil
}
