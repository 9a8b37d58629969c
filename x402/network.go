package x402

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/gagliardetto/solana-go"
)

// Network is a chain's canonical CAIP-2 name, such as eip155:8453.
type Network string

const (
	familyEVM    = "eip155"
	familySolana = "solana"

	solanaMainnet Network = "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp"
	solanaDevnet  Network = "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1"
	solanaTestnet Network = "solana:4uhcVJyU9pJkvQyS88uRDiswHXSCkY3z"
)

// v1Networks holds the names that x402 used before CAIP-2.
var v1Networks = map[string]Network{
	"abstract": "eip155:2741", "abstract-testnet": "eip155:11124",
	"avalanche": "eip155:43114", "avalanche-fuji": "eip155:43113",
	"base": "eip155:8453", "base-sepolia": "eip155:84532",
	"celo": "eip155:42220", "educhain": "eip155:41923",
	"ethereum": "eip155:1", "sepolia": "eip155:11155111",
	"flare": "eip155:14", "iotex": "eip155:4689",
	"hemi": "eip155:43111", "hemi-testnet": "eip155:743111",
	"megaeth": "eip155:4326", "peaq": "eip155:3338",
	"monad": "eip155:143", "monad-testnet": "eip155:10143",
	"polygon": "eip155:137", "polygon-amoy": "eip155:80002",
	"sei": "eip155:1329", "sei-testnet": "eip155:1328",
	"skale-base-sepolia": "eip155:324705682", "story": "eip155:1514",
	"stable": "eip155:988", "stable-testnet": "eip155:2201",
	"solana": solanaMainnet, "solana-devnet": solanaDevnet, "solana-testnet": solanaTestnet,
}

var solanaReference = regexp.MustCompile(`^[1-9A-HJ-NP-Za-km-z]{32}$`)

// ParseNetwork reads a v1 name such as base, or the CAIP-2 name of an EVM or Solana chain.
func ParseNetwork(name string) (Network, error) {
	if n, ok := v1Networks[name]; ok {
		return n, nil
	}
	switch family, reference, _ := strings.Cut(name, ":"); family {
	case familyEVM:
		id, err := strconv.ParseUint(reference, 10, 64)
		if err != nil || id == 0 {
			return "", fmt.Errorf("network %s needs a decimal chain id, as in eip155:8453", quoted(name))
		}
		if reference[0] == '0' {
			return evmNetwork(id), nil
		}
		return Network(name), nil
	case familySolana:
		if !solanaReference.MatchString(reference) {
			return "", fmt.Errorf("network %s is not a Solana cluster: write solana, solana-devnet or solana-testnet", quoted(name))
		}
		return Network(name), nil
	}
	return "", fmt.Errorf("network %s is unknown: %s", quoted(name), suggestNetwork(name))
}

func suggestNetwork(name string) string {
	if id, err := strconv.ParseUint(name, 10, 64); err == nil && id != 0 {
		return "write " + string(evmNetwork(id))
	}
	tidied := strings.TrimSuffix(strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(name)), "-mainnet")
	if _, ok := v1Networks[tidied]; ok {
		return "write " + tidied
	}
	return "write a name such as base, base-sepolia or solana, or an EVM chain id as in eip155:42161"
}

func evmNetwork(chainID uint64) Network {
	return Network(familyEVM + ":" + strconv.FormatUint(chainID, 10))
}

// ChainID returns the id of an EVM chain, and 0 for any other network.
func (n Network) ChainID() uint64 {
	reference, isEVM := strings.CutPrefix(string(n), familyEVM+":")
	id, err := strconv.ParseUint(reference, 10, 64)
	if !isEVM || err != nil {
		return 0
	}
	return id
}

// Name is the network's v1 name, or its CAIP-2 name if it has none.
func (n Network) Name() string {
	for name, network := range v1Networks {
		if network == n {
			return name
		}
	}
	return string(n)
}

func (n Network) family() string {
	family, _, _ := strings.Cut(string(n), ":")
	return family
}

// address returns the canonical form of an address, if it is one on this network.
// It ignores the checksum, as the chain does.
func (n Network) address(text string) (string, bool) {
	if n.family() == familySolana {
		_, ok := solanaAddress(text)
		return text, ok
	}
	var a common.Address
	if !decodeHex(a[:], []byte(text)) {
		return text, false
	}
	if strings.ContainsAny(text, "ABCDEFX") {
		return canonical(a), true
	}
	return text, true
}

// ParseAddress reads an EVM or Solana address that a person wrote, and returns
// its canonical form. Mixed case in an EVM address must be the right checksum.
func ParseAddress(text string) (string, error) {
	if _, ok := solanaAddress(text); ok {
		return text, nil
	}
	var a common.Address
	if !decodeHex(a[:], []byte(text)) {
		return "", fmt.Errorf("%s is not an address: write 0x and 40 hex digits, or a Solana address in base58", quoted(text))
	}
	digits := text[2:]
	if digits != strings.ToLower(digits) && digits != strings.ToUpper(digits) && digits != a.Hex()[2:] {
		return "", errors.New("address " + text + " fails its EIP-55 checksum, so it probably has a typo: copy it again")
	}
	return canonical(a), nil
}

func solanaAddress(text string) (solana.PublicKey, bool) {
	const shortest, longest = 32, 44 // base58 takes quadratic time, so length comes first
	if len(text) < shortest || len(text) > longest {
		return solana.PublicKey{}, false
	}
	key, err := solana.PublicKeyFromBase58(text)
	return key, err == nil
}
