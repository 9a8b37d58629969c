// Local chains, each with one dollar token.
import {
  type Address,
  createTestClient,
  defineChain,
  erc20Abi,
  http,
  parseEther,
  publicActions,
  walletActions,
} from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { startAnvil } from "./anvil.ts";
import type { Contract } from "./token.ts";

export interface ChainSpec {
  id: number;
  token: Address;
  /** The token's EIP-712 domain. */
  domain: { name: string; version: string };
}

// Clients pay only in assets that they know, so two chains borrow a public network's id and USDC address.
export const chainSpecs = {
  base: {
    id: 8453,
    token: "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",
    domain: { name: "USD Coin", version: "2" },
  },
  baseSepolia: {
    id: 84532,
    token: "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
    domain: { name: "USDC", version: "2" },
  },
  local: {
    id: 31337,
    token: "0x0000000000000000000000000000000000003009",
    domain: { name: "Test Dollar", version: "1" },
  },
} satisfies Record<string, ChainSpec>;

export function networkOf(spec: ChainSpec): `eip155:${number}` {
  return `eip155:${spec.id}`;
}

// The return type is viem's composed client, which has no name to write.
function connect(id: number, rpc: string) {
  const chain = defineChain({
    id,
    name: "Anvil",
    nativeCurrency: { name: "Ether", symbol: "ETH", decimals: 18 },
    rpcUrls: { default: { http: [rpc] } },
  });
  const account = privateKeyToAccount(generatePrivateKey());
  return createTestClient({ mode: "anvil", chain, account, transport: http(rpc), pollingInterval: 20 })
    .extend(publicActions)
    .extend(walletActions);
}

export class Chain {
  /** Signs with an account that has gas. */
  readonly client: ReturnType<typeof connect>;

  private constructor(
    readonly spec: ChainSpec,
    readonly rpc: string,
    private readonly contract: Contract,
  ) {
    this.client = connect(spec.id, rpc);
  }

  static async start(spec: ChainSpec, contract: Contract): Promise<Chain> {
    const chain = new Chain(spec, await startAnvil(spec.id), contract);
    await chain.client.setBalance({ address: chain.client.account.address, value: parseEther("1000") });
    await chain.installToken();
    return chain;
  }

  async mint(to: Address, amount: bigint): Promise<void> {
    const hash = await this.client.writeContract({
      address: this.spec.token,
      abi: this.contract.abi,
      functionName: "mint",
      args: [to, amount],
    });
    await this.client.waitForTransactionReceipt({ hash });
  }

  balanceOf(owner: Address): Promise<bigint> {
    return this.client.readContract({
      address: this.spec.token,
      abi: erc20Abi,
      functionName: "balanceOf",
      args: [owner],
    });
  }

  // A deployment cannot choose its address, so the deployed code is copied to the wanted one.
  private async installToken(): Promise<void> {
    const { name, version } = this.spec.domain;
    const hash = await this.client.deployContract({ ...this.contract, args: [name, version] });
    const { contractAddress } = await this.client.waitForTransactionReceipt({ hash });
    const bytecode = contractAddress && (await this.client.getCode({ address: contractAddress }));
    if (!bytecode) throw new Error(`the token did not deploy on chain ${this.spec.id}`);
    await this.client.setCode({ address: this.spec.token, bytecode });
  }
}
