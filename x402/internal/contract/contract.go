// Package contract lists the contracts that x402's schemes pay through. Each has the same address on every chain.
package contract

import (
	"github.com/ethereum/go-ethereum/common"
	"github.com/gagliardetto/solana-go"
)

// Permit2Address is Permit2 in canonical form.
const Permit2Address = "0x000000000022d473030f116ddee9f6b43ac78ba3"

// Permit2, and the spenders that can send a permit's tokens only to its witness.
var (
	Permit2    = common.HexToAddress(Permit2Address)
	ExactProxy = common.HexToAddress("0x402085c248EeA27D92E8b30b2C58ed07f9E20001")
	UptoProxy  = common.HexToAddress("0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002")
)

// GatewayName is the name in Circle Gateway's EIP-712 domain.
const GatewayName = "GatewayWalletBatched"

// Circle Gateway's wallets.
var (
	GatewayMainnets = common.HexToAddress("0x77777777Dcc4d5A8B6E418Fd04D8997ef11000eE")
	GatewayTestnets = common.HexToAddress("0x0077777d7EBA4688BDeF3E311b846F25870A19B9")
)

// Vault is a contract that holds tokens, with the collectors that bring them in by each method.
type Vault struct{ Address, EIP3009Collector, Permit2Collector common.Address }

// Escrows lists auth-capture's version 1.1, the default, and then 1.0.
var Escrows = []Vault{{
	common.HexToAddress("0xf96815976523E00e65Be8f34cA5e64b4f41EB19c"),
	common.HexToAddress("0x8612dfdc421f80336cd14E8EF9cb1E765dB5ab88"),
	common.HexToAddress("0xD69831Aed5bfe262067ec4c751f4F830EcdD446e"),
}, {
	common.HexToAddress("0xBdEA0D1bcC5966192B070Fdf62aB4EF5b4420cff"),
	common.HexToAddress("0x0E3dF9510de65469C4518D7843919c0b8C7A7757"),
	common.HexToAddress("0x992476B9Ee81d52a5BdA0622C333938D0Af0aB26"),
}}

// Batch holds the channels of batch-settlement.
var Batch = Vault{
	common.HexToAddress("0x4020074e9dF2ce1deE5A9C1b5c3f541D02a10003"),
	common.HexToAddress("0x4020806089470a89826cB9fB1f4059150b550004"),
	common.HexToAddress("0x4020425FAf3B746C082C2f942b4E5159887B0005"),
}

// SolanaChannels is the program that `upto` deposits with on Solana.
var SolanaChannels = solana.MustPublicKeyFromBase58("CHNLxYvVA28MJP9PrFuDXccuoGXAx7jBacfLEkahyGsX")
