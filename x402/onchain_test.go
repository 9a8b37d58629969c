package x402

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
)

// proxy-calls.json has two recorded payments, encoded by viem with the TypeScript SDK's ABI. The upto one settles 25000.
func TestProxyCallsReadAsTheSDKWritesThem(t *testing.T) {
	var recorded map[string]struct {
		To                       common.Address
		Settle, SettleWithPermit hexutil.Bytes
	}
	check(json.Unmarshal(must(os.ReadFile("testdata/behaviour/proxy-calls.json")), &recorded))
	for name, moved := range map[string]uint64{"v2-exact-permit2": 10000, "v2-upto": 25000} {
		terms, sent := must(reader.Verify(t.Context(), load(name).find(), nil)), recorded[name]
		want := ProxyCall{
			Scheme: terms.Scheme, Identity: terms.Identity, Permitted: terms.Amount, Token: common.HexToAddress(terms.Asset.Address),
			Payer: common.HexToAddress(terms.Payer), Payee: common.HexToAddress(terms.Payees[0]),
		}
		want.Deadline.SetUint64(uint64(terms.Expiry.Unix()))
		want.Amount.SetUint64(moved)
		for _, input := range [][]byte{sent.Settle, sent.SettleWithPermit} {
			for size := range input {
				if got, ok := ReadProxyCall(terms.Asset.Network, sent.To, input[:size]); ok && got != want {
					t.Fatalf("%s, cut to %d bytes, reads as %+v", name, size, got)
				}
			}
			if got, ok := ReadProxyCall(terms.Asset.Network, sent.To, input); !ok || got != want {
				t.Errorf("%s: got %+v, want %+v", name, got, want)
			}
			if _, ok := ReadProxyCall(terms.Asset.Network, common.HexToAddress(stranger), input); ok {
				t.Errorf("%s: a call to another contract was taken for the proxy's", name)
			}
		}
		if NonceOf(terms.Method, terms.Identity) != terms.Nonce {
			t.Errorf("%s: the nonce is not the one in %s", name, terms.Identity)
		}
	}
}
