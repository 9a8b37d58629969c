package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rpc"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402"
)

const (
	// walletsPerQuery is within what nodes take for one topic.
	walletsPerQuery = 250
	// maxLogs is where some providers cut an answer short without saying so.
	maxLogs = 1000
)

// The token events that concern a wallet. Each has it as the first indexed argument.
var (
	transferEvent  = crypto.Keccak256Hash([]byte("Transfer(address,address,uint256)"))
	usedEvent      = crypto.Keccak256Hash([]byte("AuthorizationUsed(address,bytes32)"))
	cancelledEvent = crypto.Keccak256Hash([]byte("AuthorizationCanceled(address,bytes32)"))

	authorizationState = crypto.Keccak256([]byte("authorizationState(address,bytes32)"))[:4]
	nonceBitmap        = crypto.Keccak256([]byte("nonceBitmap(address,uint256)"))[:4]
)

// block has only the members that every EVM chain's header shares.
type block struct {
	Number hexutil.Uint64 `json:"number"`
	Hash   common.Hash    `json:"hash"`
	Time   hexutil.Uint64 `json:"timestamp"`
}

// byHash names the block so that a node which lacks it cannot answer from another.
func (b block) byHash() any { return map[string]common.Hash{"blockHash": b.Hash} }

func (b block) unix() int64 { return int64(min(b.Time, 1<<40)) }

func (b block) is(number uint64) bool {
	return b.Hash != common.Hash{} && uint64(b.Number) == number
}

func blockCall(into *block, which any) rpc.BatchElem {
	return call(into, "eth_getBlockByNumber", which, false)
}

// finalized returns the newest block that cannot be undone. It asks for the
// chain's id each time, since a URL can come to lead elsewhere.
func (r *RPC) finalized(ctx context.Context) (head block, err error) {
	var id hexutil.Uint64
	if err := r.ask(ctx, call(&id, "eth_chainId"), blockCall(&head, "finalized")); err != nil {
		return head, err
	}
	switch {
	case uint64(id) != r.Network.ChainID():
		return head, fmt.Errorf("the node serves eip155:%d, not %s", id, r.Network)
	case head.Hash == common.Hash{}:
		return head, errors.New("the node has no finalized block")
	}
	return head, nil
}

// nonceState is unknown where the contract is missing, or gives no proper answer.
type nonceState int

const (
	unknown nonceState = iota
	unused
	used
)

// noncesUsed reads the payments' nonces at one block.
func (r *RPC) noncesUsed(ctx context.Context, payments []payment, at any) ([]nonceState, error) {
	answers, calls := make([]hexutil.Bytes, len(payments)), make([]rpc.BatchElem, len(payments))
	for i, p := range payments {
		contract, function, key := p.Token, authorizationState, p.Nonce
		if p.Method == x402.MethodPermit2 {
			contract, function, key = common.HexToAddress(x402.Permit2Address), nonceBitmap, common.BytesToHash(p.Nonce[:31])
		}
		data := hexutil.Bytes(slices.Concat(function, topicOf(p.Payer).Bytes(), key[:]))
		calls[i] = call(&answers[i], "eth_call", map[string]any{"to": contract, "data": data}, at)
	}
	if err := r.ask(ctx, calls...); err != nil {
		return nil, err
	}
	states := make([]nonceState, len(payments))
	for i, p := range payments {
		if len(answers[i]) != common.HashLength {
			continue
		}
		word := new(uint256.Int).SetBytes(answers[i])
		if p.Method == x402.MethodPermit2 {
			word.And(word.Rsh(word, uint(p.Nonce[31])), uint256.NewInt(1))
		}
		if states[i] = used; word.IsZero() {
			states[i] = unused
		}
	}
	return states, nil
}

func topicOf(address common.Address) common.Hash { return common.BytesToHash(address[:]) }

// logs returns the wallets' events in the blocks from first to last.
func (r *RPC) logs(ctx context.Context, tokens, wallets []common.Address, first, last uint64) (all []types.Log, err error) {
	for some := range slices.Chunk(wallets, walletsPerQuery) {
		topics := [][]common.Hash{{transferEvent, usedEvent, cancelledEvent}, nil}
		for _, wallet := range some {
			topics[1] = append(topics[1], topicOf(wallet))
		}
		filter := map[string]any{"fromBlock": hexutil.Uint64(first), "toBlock": hexutil.Uint64(last), "address": tokens, "topics": topics}
		// A node that is behind can answer with no logs for blocks that it lacks.
		var end block
		var found []types.Log
		switch err := r.ask(ctx, blockCall(&end, hexutil.Uint64(last)), call(&found, "eth_getLogs", filter)); {
		case err != nil:
			return nil, err
		case !end.is(last) || found == nil:
			return nil, fmt.Errorf("the node does not have block %d", last)
		case len(found) >= maxLogs && first < last:
			return nil, refusal("the blocks hold too many logs")
		}
		all = append(all, found...)
	}
	if slices.ContainsFunc(all, func(log types.Log) bool { return log.Removed || log.BlockNumber < first || log.BlockNumber > last }) {
		return nil, errors.New("the node answered with logs of other blocks")
	}
	return all, nil
}

// transaction is where a transaction went, and with what.
type transaction struct {
	Hash common.Hash `json:"hash"`
	// To is nil for one that creates a contract.
	To    *common.Address `json:"to"`
	Input hexutil.Bytes   `json:"input"`
}

// addContext gives each transfer its transaction and its block's time. It asks
// by position, which works on nodes that keep no index of transactions.
func (r *RPC) addContext(ctx context.Context, transfers []*transfer) error {
	var calls []rpc.BatchElem
	blocks, transactions := map[uint64]*block{}, map[common.Hash]*transaction{}
	for _, t := range transfers {
		if blocks[t.log.BlockNumber] == nil {
			blocks[t.log.BlockNumber] = new(block)
			calls = append(calls, blockCall(blocks[t.log.BlockNumber], hexutil.Uint64(t.log.BlockNumber)))
		}
		if transactions[t.log.TxHash] == nil {
			transactions[t.log.TxHash] = new(transaction)
			calls = append(calls, call(transactions[t.log.TxHash], "eth_getTransactionByBlockNumberAndIndex", hexutil.Uint64(t.log.BlockNumber), hexutil.Uint(t.log.TxIndex)))
		}
	}
	if err := r.ask(ctx, calls...); err != nil {
		return err
	}
	for _, t := range transfers {
		within := blocks[t.log.BlockNumber]
		t.time, t.sent = within.unix(), transactions[t.log.TxHash]
		if !within.is(t.log.BlockNumber) || t.sent.Hash != t.log.TxHash {
			return fmt.Errorf("the node does not have transaction %s of block %d", t.log.TxHash, t.log.BlockNumber)
		}
	}
	return nil
}

// receipt is empty for a transaction that the node does not know. One that failed has no logs.
type receipt struct {
	Block hexutil.Uint64 `json:"blockNumber"`
	Logs  []types.Log    `json:"logs"`
}

// receipts reads the transactions that the sellers named. A name that is no hash is not sent on.
func (r *RPC) receipts(ctx context.Context, payments []payment) ([]receipt, error) {
	var calls []rpc.BatchElem
	receipts := make([]receipt, len(payments))
	for i, p := range payments {
		if hash := new(common.Hash); hash.UnmarshalText([]byte(p.hint)) == nil && p.hint != "" {
			calls = append(calls, call(&receipts[i], "eth_getTransactionReceipt", hash))
		}
	}
	return receipts, r.ask(ctx, calls...)
}
