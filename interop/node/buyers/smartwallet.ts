// The official TypeScript client, paying from the smart wallet at SMART_WALLET, which the buyer's key owns.
import { ExactEvmScheme } from "@x402/evm/exact/client";
import { wrapFetchWithPaymentFromConfig } from "@x402/fetch";
import { concat, getAddress, type Hex, pad, slice, type TypedDataDefinition } from "viem";
import { shop, wallet } from "./agent.ts";

// The wallet takes its owner's signature as the three words v, r and s.
async function signTypedData(message: unknown): Promise<Hex> {
  const signature = await wallet().signTypedData(message as TypedDataDefinition);
  return concat([pad(slice(signature, 64)), slice(signature, 0, 64)]);
}

const client = new ExactEvmScheme({ address: getAddress(process.env.SMART_WALLET ?? ""), signTypedData });
await shop(wrapFetchWithPaymentFromConfig(fetch, { schemes: [{ network: "eip155:*", client }] }));
