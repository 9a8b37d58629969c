package reconcile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"net/http"
	"slices"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"

	"github.com/safe4-proxy/safe4/x402"
)

type object = map[string]any

// sent is a transaction on the mock chain: what it logs, and the nonces that it spends.
type sent struct {
	to     common.Address
	input  []byte
	logs   []types.Log
	spends []payment
}

type minedBlock struct {
	time int64
	txs  []sent
}

// node is a chain behind JSON-RPC. Its last `lag` blocks are not finalized.
type node struct {
	mu      sync.Mutex
	chainID uint64
	blocks  []minedBlock
	lag     int
	// maxRange limits eth_getLogs. With pruned, only the finalized block has a state.
	maxRange          uint64
	pruned, noBatches bool
	// override may answer a call in the chain's place, and front a whole request.
	override func(method string, params []json.RawMessage) (result any, err error)
	front    http.HandlerFunc

	requests, largestBatch int
	ranges                 [][2]uint64
}

var errPass = errors.New("the chain answers")

func number(n int) common.Hash        { return common.BigToHash(big.NewInt(int64(n))) }
func txHash(block, i int) common.Hash { return number(block<<16 | i) }

// mine adds a block some seconds after the last, and returns its first transaction's hash.
func (n *node) mine(seconds int64, txs ...sent) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.blocks = append(n.blocks, minedBlock{n.blocks[len(n.blocks)-1].time + seconds, txs})
	return txHash(len(n.blocks)-1, 0).Hex()
}

func (n *node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.requests++; n.front != nil {
		n.front(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	var answer any
	switch {
	case body[0] != '[':
		answer = n.reply(body)
	case n.noBatches:
		answer = object{"jsonrpc": "2.0", "error": object{"code": -32600, "message": "batches are not supported"}}
	default:
		var answers []any
		for _, one := range decode[[]json.RawMessage](body) {
			answers = append(answers, n.reply(one))
		}
		answer, n.largestBatch = answers, max(n.largestBatch, len(answers))
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func decode[T any](text []byte) (value T) {
	if err := json.Unmarshal(text, &value); err != nil {
		panic(err)
	}
	return value
}

func (n *node) reply(text []byte) object {
	request := decode[struct {
		ID     int
		Method string
		Params []json.RawMessage
	}](text)
	result, err := any(nil), errPass
	if n.override != nil {
		result, err = n.override(request.Method, request.Params)
	}
	if errors.Is(err, errPass) {
		result, err = n.answer(request.Method, request.Params)
	}
	if err != nil {
		return object{"jsonrpc": "2.0", "id": request.ID, "error": object{"code": -32000, "message": err.Error()}}
	}
	return object{"jsonrpc": "2.0", "id": request.ID, "result": result}
}

func (n *node) blockAt(name json.RawMessage) int {
	switch {
	case string(name) == `"finalized"`:
		return len(n.blocks) - 1 - n.lag
	case name[0] == '{':
		return int(decode[struct{ BlockHash common.Hash }](name).BlockHash.Big().Int64()) - 1
	}
	return int(decode[hexutil.Uint64](name))
}

func (n *node) answer(method string, params []json.RawMessage) (any, error) {
	switch method {
	case "eth_chainId":
		return hexutil.Uint64(n.chainID), nil
	case "eth_getBlockByNumber":
		at := n.blockAt(params[0])
		return object{"number": hexutil.Uint(at), "hash": number(at + 1), "timestamp": hexutil.Uint(n.blocks[at].time)}, nil
	case "eth_getTransactionByBlockNumberAndIndex":
		at, i := n.blockAt(params[0]), n.blockAt(params[1])
		return object{"hash": txHash(at, i), "to": n.blocks[at].txs[i].to, "input": hexutil.Bytes(n.blocks[at].txs[i].input)}, nil
	case "eth_getTransactionReceipt":
		hash := decode[common.Hash](params[0])
		for at := range n.blocks {
			if logs := slices.DeleteFunc(n.logsOf(at), func(log types.Log) bool { return log.TxHash != hash }); len(logs) > 0 {
				return object{"blockNumber": hexutil.Uint(at), "logs": logs}, nil
			}
		}
		return nil, nil
	case "eth_getLogs":
		return n.filter(params[0])
	case "eth_call":
		return n.nonceState(params[0], n.blockAt(params[1]))
	}
	return nil, errors.New("no such method")
}

func (n *node) logsOf(at int) (logs []types.Log) {
	for i, tx := range n.blocks[at].txs {
		for _, log := range tx.logs {
			log.BlockNumber, log.TxHash, log.TxIndex, log.Index = uint64(at), txHash(at, i), uint(i), uint(len(logs))
			logs = append(logs, log)
		}
	}
	return logs
}

func (n *node) filter(text json.RawMessage) (any, error) {
	query := decode[struct {
		FromBlock, ToBlock hexutil.Uint64
		Address            []common.Address
		Topics             [2][]common.Hash
	}](text)
	if n.maxRange > 0 && uint64(query.ToBlock-query.FromBlock) >= n.maxRange {
		return nil, errors.New("the block range is too wide")
	}
	n.ranges = append(n.ranges, [2]uint64{uint64(query.FromBlock), uint64(query.ToBlock)})
	found := []types.Log{}
	for at := query.FromBlock; at <= query.ToBlock; at++ {
		for _, log := range n.logsOf(int(at)) {
			if slices.Contains(query.Address, log.Address) && slices.Contains(query.Topics[0], log.Topics[0]) && slices.Contains(query.Topics[1], log.Topics[1]) {
				found = append(found, log)
			}
		}
	}
	return found, nil
}

// nonceState uses the selectors as the contracts' documents give them.
func (n *node) nonceState(text json.RawMessage, at int) (any, error) {
	if n.pruned && at < len(n.blocks)-1-n.lag {
		return nil, errors.New("missing trie node")
	}
	asked := decode[struct {
		To   common.Address
		Data hexutil.Bytes
	}](text)
	selector, owner, key := hexutil.Encode(asked.Data[:4]), common.BytesToAddress(asked.Data[4:36]), asked.Data[36:]
	state := new(big.Int)
	for _, block := range n.blocks[:at+1] {
		for _, tx := range block.txs {
			for _, p := range tx.spends {
				switch nonce := p.Nonce.Big(); {
				case p.Payer != owner:
				case p.Method == x402.MethodEIP3009 && selector == "0xe94a0102" && asked.To == p.Token && bytes.Equal(key, p.Nonce[:]):
					state.SetInt64(1)
				case p.Method == x402.MethodPermit2 && selector == "0x4fe02b44" && asked.To == common.HexToAddress(x402.Permit2Address) &&
					nonce.Rsh(nonce, 8).Cmp(new(big.Int).SetBytes(key)) == 0:
					state.SetBit(state, int(p.Nonce[31]), 1)
				}
			}
		}
	}
	return common.BigToHash(state), nil
}
