package x402

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math/big"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
	evm "github.com/safe4-proxy/safe4/x402/internal/evmcode"
)

type chainFunc func(ethereum.CallMsg) ([]byte, error)

func (f chainFunc) CallContract(_ context.Context, call ethereum.CallMsg, _ *big.Int) ([]byte, error) {
	return f(call)
}

func words(values ...uint64) (encoded []byte) {
	for _, value := range values {
		word := eip712.Uint64(value)
		encoded = append(encoded, word[:]...)
	}
	return encoded
}

func answering(values ...uint64) chainFunc {
	return func(ethereum.CallMsg) ([]byte, error) { return words(values...), nil }
}

func readerWithChain(chain chainFunc) *Reader {
	r := must(NewReader(nil))
	r.Chains = func(Network) ethereum.ContractCaller { return chain }
	return r
}

func TestOnlyAClearYesFromTheChainPasses(t *testing.T) {
	payment := load("v2-exact-smart-wallet-erc6492").find()
	_, err := readerWithChain(answering(0, 84532)).Verify(t.Context(), payment, nil)
	requireRefusal(t, err, decision.SignatureInvalid, "")
	for name, chain := range map[string]chainFunc{
		"wrong chain": answering(1, 1), "empty": answering(), "short": answering(1),
		"down": func(ethereum.CallMsg) ([]byte, error) {
			return nil, &url.Error{Op: "Post", URL: "https://rpc.example/secret", Err: context.DeadlineExceeded}
		},
		"echo": func(call ethereum.CallMsg) ([]byte, error) { return nil, errors.New(hexutil.Encode(call.Data)) },
	} {
		_, err := readerWithChain(chain).Verify(t.Context(), payment, nil)
		if err == nil || isRefusal(err) || strings.Contains(err.Error(), "secret") || longEncoded.MatchString(err.Error()) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestKeySignatureNeedsNoChain(t *testing.T) {
	down := readerWithChain(func(ethereum.CallMsg) ([]byte, error) { return nil, errors.New("down") })
	if _, err := down.Verify(t.Context(), load(plain).find(), nil); err != nil {
		t.Error(err)
	}
}

// startAnvil runs a private chain on loopback, and returns its JSON-RPC client.
func startAnvil(t *testing.T) func(method string, params ...any) (hexutil.Bytes, error) {
	path, err := exec.LookPath("anvil")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("anvil is not on the PATH")
	}
	check(err)
	anvil := exec.CommandContext(t.Context(), path, "--host", "127.0.0.1", "--port", "0", "--chain-id", "84532")
	output := bufio.NewScanner(must(anvil.StdoutPipe()))
	check(anvil.Start())
	t.Cleanup(func() { _ = anvil.Wait() })
	address, listening := "", false
	for !listening && output.Scan() {
		address, listening = strings.CutPrefix(output.Text(), "Listening on ")
	}
	return func(method string, params ...any) (hexutil.Bytes, error) {
		request := tree{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}.json()
		response, err := http.Post("http://"+address, "application/json", bytes.NewReader(request))
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		var answer struct {
			Result *hexutil.Bytes
			Error  struct{ Message string }
		}
		if check(json.NewDecoder(response.Body).Decode(&answer)); answer.Error.Message != "" {
			return nil, errors.New(answer.Error.Message)
		}
		if answer.Result == nil {
			return nil, nil
		}
		return *answer.Result, nil
	}
}

func TestSmartWalletsOnARealEVM(t *testing.T) {
	const callDataLoad, callDataSize, callDataCopy, create2, revert evm.Op = 0x35, 0x36, 0x37, 0xf5, 0xfd
	rpc := startAnvil(t)
	r := readerWithChain(func(call ethereum.CallMsg) ([]byte, error) {
		return rpc("eth_call", tree{"data": hexutil.Bytes(call.Data), "gas": hexutil.Uint64(call.Gas)}, "latest")
	})
	zero, word, yes := evm.Int(0), evm.Int(32), evm.Bytes(common.RightPadBytes(isValidSignature, 32))
	owner := crypto.PubkeyToAddress(payerKey.PublicKey)

	// The wallet says yes if its owner signed; its signatures are the three words v, r and s.
	wallet := slices.Concat(
		evm.Store.Of(zero, callDataLoad.Of(evm.Int(4))),
		callDataCopy.Of(word, evm.Int(100), evm.Int(96)),
		evm.Pop.Of(evm.StaticCall.Of(evm.Gas.Of(), evm.Int(1), zero, evm.Int(128), zero, word)),
		evm.Store.Of(zero, evm.Mul.Of(yes, evm.Equal.Of(evm.Load.Of(zero), evm.Bytes(owner[:])))),
		evm.Return.Of(zero, word))
	deployment := slices.Concat(evm.CopyTail(0, len(wallet)), evm.Return.Of(zero, evm.Int(len(wallet))), wallet)
	install := func(address string, code ...evm.Code) common.Address {
		must(rpc("anvil_setCode", common.HexToAddress(address), hexutil.Bytes(slices.Concat(code...))))
		return common.HexToAddress(address)
	}
	deployed := install("0xd1d1", wallet)
	factory := install("0xfac7", callDataCopy.Of(zero, zero, callDataSize.Of()), create2.Of(zero, zero, callDataSize.Of(), zero))
	reverting := install("0xd2d2", evm.Store.Of(zero, yes), revert.Of(zero, word))
	terse := install("0xd3d3", evm.Store.Of(zero, yes), evm.Return.Of(zero, evm.Int(4)))
	undeployed := crypto.CreateAddress2(factory, [32]byte{}, crypto.Keccak256(deployment))

	wrap := func(factory common.Address, inner []byte) []byte {
		return slices.Concat(common.LeftPadBytes(factory[:], 32), words(96, uint64(128+len(deployment)), uint64(len(deployment))),
			deployment, words(uint64(len(inner))), inner, erc6492Suffix)
	}
	for name, c := range map[string]struct {
		payer, factory common.Address
		signedValue    string
		valid          bool
	}{
		"deployed":                   {deployed, common.Address{}, "10000", true},
		"deployed and still wrapped": {deployed, factory, "10000", true},
		"undeployed":                 {undeployed, factory, "10000", true},
		"deployed, other terms":      {deployed, common.Address{}, "99999", false},
		"undeployed, other terms":    {undeployed, factory, "99999", false},
		"undeployed and unwrapped":   {undeployed, common.Address{}, "10000", false},
		"wrong factory":              {undeployed, reverting, "10000", false},
		"factory deploys elsewhere":  {common.HexToAddress(stranger), factory, "10000", false},
		"yes inside a revert":        {reverting, common.Address{}, "10000", false},
		"yes in four bytes":          {terse, common.Address{}, "10000", false},
		"precompile that echoes":     {common.HexToAddress("0x04"), common.Address{}, "10000", false},
	} {
		t.Run(name, func(t *testing.T) {
			f := load(plain)
			signed := hexutil.MustDecode(f.resign("TransferWithAuthorization", setFields(tree{"from": c.payer.Hex(), "value": c.signedValue})))
			signature := slices.Concat(words(uint64(signed[64])), signed[:64])
			if c.factory != (common.Address{}) {
				signature = wrap(c.factory, signature)
			}
			terms, err := verifyJSON(t, r, f.tree().with("payload.authorization.from", c.payer.Hex()).
				with("payload.signature", hexutil.Encode(signature)).json(), nil)
			if !c.valid {
				requireRefusal(t, err, decision.SignatureInvalid, "not made by")
			} else if err != nil || terms.Payer != canonical(c.payer) {
				t.Errorf("%+v, %v", terms, err)
			}
		})
	}
	if code := must(rpc("eth_getCode", undeployed, "latest")); len(code) != 0 {
		t.Error("checking deployed the wallet")
	}
}
