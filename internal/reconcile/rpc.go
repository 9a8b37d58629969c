package reconcile

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/ethclient"
	"github.com/ethereum/go-ethereum/rpc"

	"github.com/safe4-proxy/safe4/x402"
)

const (
	// callsPerBatch is the most that public providers take.
	callsPerBatch  = 10
	callTimeout    = 20 * time.Second
	maxAnswerBytes = 32 << 20
)

// RPC is one network's node. Its URL is a secret, and no error of its methods holds a part of it.
type RPC struct {
	Network x402.Network

	client *rpc.Client
	// secrets holds the parts of the URL, the longest first.
	secrets []string
}

// NewRPC checks the URL, and makes no connection.
func NewRPC(network x402.Network, address string) (*RPC, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, errors.New("the URL must start with https:// or http://, and name a host")
	}
	client, err := rpc.DialOptions(context.Background(), address, rpc.WithHTTPClient(&http.Client{
		Transport: boundedAnswers{}, Timeout: callTimeout,
		// Following a redirect would hand the URL to another host, as the Referer.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}))
	if err != nil {
		return nil, errors.New("the URL cannot be used")
	}
	return &RPC{Network: network, client: client, secrets: partsOf(address, parsed)}, nil
}

func partsOf(address string, parsed *url.URL) []string {
	const shortestSecret = 4
	plain, _ := url.PathUnescape(address)
	parts := strings.FieldsFunc(address[len(parsed.Scheme):]+" "+strings.TrimPrefix(plain, parsed.Scheme), func(r rune) bool {
		return strings.ContainsRune(" :/@?&=#", r)
	})
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < shortestSecret })
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	return parts
}

type boundedAnswers struct{}

func (boundedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

// Check reports whether the node answers, serves the right chain, and can be
// asked about finalized blocks.
func (r *RPC) Check(ctx context.Context) error {
	if r.Network.ChainID() == 0 {
		return r.checkCluster(ctx)
	}
	head, err := r.finalized(ctx)
	if err != nil {
		return err
	}
	if _, err := r.noncesUsed(ctx, []payment{{Method: x402.MethodPermit2}}, head.byHash()); err != nil {
		return fmt.Errorf("it does not keep the state of its finalized block: %w", err)
	}
	return nil
}

// CallContract lets [x402.Reader] ask a smart wallet. The reader's call returns
// the chain's id with the answer, so a node on another chain is never believed.
func (r *RPC) CallContract(ctx context.Context, call ethereum.CallMsg, block *big.Int) ([]byte, error) {
	answer, err := ethclient.NewClient(r.client).CallContract(ctx, call, block)
	return answer, r.describe(err)
}

func call(result any, method string, args ...any) rpc.BatchElem {
	return rpc.BatchElem{Method: method, Args: args, Result: result}
}

// ask makes calls in batches. What a batch fails at is tried alone, since some
// providers take none. A contract that reverts only leaves its result empty.
func (r *RPC) ask(ctx context.Context, calls ...rpc.BatchElem) error {
	for batch := range slices.Chunk(calls, callsPerBatch) {
		sent := false
		if len(batch) > 1 {
			err := r.describe(r.client.BatchCallContext(ctx, batch))
			if sent = err == nil; !sent && !isRefusal(err) {
				return err
			}
		}
		for _, one := range batch {
			err := r.describe(one.Error)
			if !sent || isRefusal(err) && !reverted(one) {
				one.Error = r.client.CallContext(ctx, one.Result, one.Method, one.Args...)
				err = r.describe(one.Error)
			}
			if err != nil && !reverted(one) {
				return fmt.Errorf("%s: %w", one.Method, err)
			}
		}
	}
	return nil
}

func reverted(one rpc.BatchElem) bool {
	answer, ok := errors.AsType[rpc.Error](one.Error)
	return ok && one.Method == "eth_call" && strings.Contains(strings.ToLower(answer.Error()), "revert")
}
