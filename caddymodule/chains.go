package caddymodule

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/reconcile"
	"github.com/safe4-proxy/safe4/x402"
)

// Chains holds the settings for reading blockchains.
type Chains struct {
	// RPC names a node for each network whose payments are reconciled, and whose
	// smart wallets can pay. Default: none, so no budget ever returns.
	RPC []RPC `json:"rpc,omitempty"`
	// RPCInterval is how often each node is asked. Default: 30s.
	RPCInterval config.Duration `json:"rpc_interval,omitzero"`
	// Watch adjusts the chain watch, which runs on every EVM network with an RPC.
	Watch *Watch `json:"watch,omitempty"`

	nodes    []*reconcile.RPC
	watching reconcile.Watch
}

// RPC is one network's JSON-RPC node.
type RPC struct {
	Network string `json:"network"`
	// URL is a secret, and takes {env.NAME} and {file.PATH}.
	URL string `json:"url"`
}

// Watch holds the settings of the chain watch.
type Watch struct {
	// Wallets lists each agent's wallets, beside those that it has paid from.
	Wallets map[string][]string `json:"wallets,omitempty"`
	// Ignore lists addresses to or from which no transfer is reported.
	Ignore []string `json:"ignore,omitempty"`
	// Freeze stops a wallet's agents at a bypass. Default: they are only reported.
	Freeze bool `json:"freeze,omitempty"`
}

func (c *Chains) options(d *caddyfile.Dispenser) options {
	return options{
		"rpc": {usage: "NETWORK URL", least: 2, most: 2, repeats: true, parse: func(args []string) error {
			c.RPC = append(c.RPC, RPC{Network: args[0], URL: args[1]})
			_, err := c.networks()
			return err
		}},
		"rpc_interval": duration(&c.RPCInterval),
		"watch": block("", func([]string) error {
			c.Watch = &Watch{Wallets: map[string][]string{}}
			return options{
				"wallets": {usage: "AGENT ADDRESS...", least: 2, most: many, repeats: true, parse: c.Watch.addWallets},
				"ignore":  list("ADDRESS", &c.Watch.Ignore, parseEVMAddress),
				"freeze":  flag(&c.Watch.Freeze),
			}.parse(d, "watch")
		}),
	}
}

func (w *Watch) addWallets(args []string) error {
	wallets := w.Wallets[args[0]]
	err := list("", &wallets, parseEVMAddress).parse(args[1:])
	w.Wallets[args[0]] = wallets
	return err
}

func parseEVMAddress(text string) (common.Address, error) {
	address, err := x402.ParseAddress(text)
	if err == nil && !common.IsHexAddress(address) {
		err = fmt.Errorf("%s is not an EVM address, and only EVM chains are watched", text)
	}
	return common.HexToAddress(address), err
}

func (c *Chains) networks() (networks []x402.Network, err error) {
	for _, node := range c.RPC {
		network, err := x402.ParseNetwork(node.Network)
		if err != nil {
			// The text is not repeated, since it may be a URL in the wrong place.
			return nil, errors.New("the network is not known: write its name, such as base or eip155:137, and then the URL")
		} else if slices.Contains(networks, network) {
			return nil, fmt.Errorf("%s is given twice: keep one", network.Name())
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// Nodes returns a client for each RPC, and makes no connection. It needs no
// provisioning, so a command can check a configuration with it.
func (c *Chains) Nodes() ([]*reconcile.RPC, error) { return c.openNodes(Expand) }

func (c *Chains) openNodes(expand config.Expand) ([]*reconcile.RPC, error) {
	networks, err := c.networks()
	if err != nil {
		return nil, fmt.Errorf("rpc: %w", err)
	}
	nodes := make([]*reconcile.RPC, len(networks))
	for i, network := range networks {
		address, err := expand(c.RPC[i].URL)
		if err == nil {
			nodes[i], err = reconcile.NewRPC(network, address)
		}
		if err != nil {
			return nil, fmt.Errorf("rpc %s: %w", network.Name(), err)
		}
	}
	return nodes, nil
}

func (c *Chains) provision(a *App) (err error) {
	if c.nodes, err = c.openNodes(a.expandSecret); err != nil {
		return err
	}
	a.policy.Reader.Chains = func(network x402.Network) ethereum.ContractCaller {
		for _, node := range c.nodes {
			if node.Network == network {
				return node
			}
		}
		return nil
	}
	if c.Watch == nil {
		return nil
	} else if !slices.ContainsFunc(c.nodes, func(node *reconcile.RPC) bool { return node.Network.ChainID() != 0 }) {
		return errors.New("watch has no chain to read: add an rpc for an EVM network")
	}
	if c.watching, err = c.Watch.compile(a.policy); err != nil {
		return fmt.Errorf("watch: %w", err)
	}
	return nil
}

func (w *Watch) compile(policy *config.Policy) (reconcile.Watch, error) {
	compiled := reconcile.Watch{Wallets: map[common.Address][]string{}, Freeze: w.Freeze}
	for agent, wallets := range w.Wallets {
		if policy.Agents[agent] == nil {
			return compiled, fmt.Errorf("wallets names the agent %q, which the safe4 block does not have", agent)
		}
		for _, text := range wallets {
			wallet, err := parseEVMAddress(text)
			if err != nil {
				return compiled, err
			}
			compiled.Wallets[wallet] = append(compiled.Wallets[wallet], agent)
		}
	}
	for _, text := range w.Ignore {
		address, err := parseEVMAddress(text)
		if err != nil {
			return compiled, err
		}
		compiled.Ignored = append(compiled.Ignored, address)
	}
	return compiled, nil
}

func (c *Chains) start(a *App) error {
	for _, node := range c.nodes {
		worker := &reconcile.Reconciler{Firewall: a.firewall, RPC: node, Watch: c.watching, Interval: time.Duration(c.RPCInterval), Log: a.log}
		a.workers = append(a.workers, worker.Run)
	}
	return nil
}
