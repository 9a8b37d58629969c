package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// SmartWalletBuyer is TypeScript paying from the contract that SMART_WALLET names.
var SmartWalletBuyer = Buyer{Name: "typescript-smart-wallet", program: nodeBuyer("buyers/smartwallet.ts")}

// Call makes a JSON-RPC call that must succeed.
func (c Chain) Call(t *testing.T, method string, params ...any) any {
	t.Helper()
	request, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": append([]any{}, params...)})
	check(t, err)
	response, err := http.Post(c.RPC, "application/json", bytes.NewReader(request))
	check(t, err)
	defer response.Body.Close()
	var answer struct{ Result, Error any }
	check(t, json.NewDecoder(response.Body).Decode(&answer))
	if answer.Error != nil {
		t.Fatalf("%s: %v", method, answer.Error)
	}
	return answer.Result
}

// Finalize mines the two epochs after which Anvil calls a block finalized.
func (c Chain) Finalize(t *testing.T) {
	t.Helper()
	const slotsInEpoch = 32
	c.Call(t, "anvil_mine", 2*slotsInEpoch+1)
}

// Skip moves the chain's clock on. The test's end undoes that, and all that came after it.
func (c Chain) Skip(t *testing.T, length time.Duration) {
	t.Helper()
	before := c.Call(t, "evm_snapshot")
	t.Cleanup(func() {
		c.Call(t, "evm_revert", before)
		c.Call(t, "evm_setTime", time.Now().Unix())
	})
	c.Call(t, "evm_increaseTime", int(length.Seconds()))
}

// Transfer sends tokens straight from a wallet, as whoever holds its key can, and returns the transaction's hash.
func (c Chain) Transfer(t *testing.T, from, to string, atomic int64) string {
	t.Helper()
	c.Call(t, "anvil_setBalance", from, "0xde0b6b3a7640000")
	c.Call(t, "anvil_impersonateAccount", from)
	data := fmt.Sprintf("0xa9059cbb%064s%064x", strings.TrimPrefix(to, "0x"), atomic)
	hash := c.Call(t, "eth_sendTransaction", map[string]string{"from": from, "to": c.Token, "data": data})
	Await(t, "the transfer to be mined", func() bool { return c.Call(t, "eth_getTransactionReceipt", hash) != nil })
	return fmt.Sprint(hash)
}

// InstallSmartWallet puts at an address an ERC-1271 wallet that obeys its owner's key.
func (c Chain) InstallSmartWallet(t *testing.T, address, owner string) {
	t.Helper()
	c.Call(t, "anvil_setCode", address, "0x"+
		"6004355f52"+"60606064602037"+ // copy the hash, and then v, r and s, to memory
		"60205f60805f60015afa50"+ // ecrecover
		"5f5173"+strings.TrimPrefix(owner, "0x")+"14"+ // is it the owner?
		"631626ba7e0260e01b5f5260205ff3") // return the word for yes, or zero
}

// Await waits for a condition, long enough for a machine that is badly overloaded.
func Await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
