// A buyer on the official TypeScript client that also pays by upto and on Solana, through the node in SOLANA_RPC.
import { generateKeyPairSigner } from "@solana/kit";
import { ExactEvmScheme } from "@x402/evm/exact/client";
import { UptoEvmScheme } from "@x402/evm/upto/client";
import { wrapFetchWithPaymentFromConfig } from "@x402/fetch";
import { ExactSvmScheme } from "@x402/svm/exact/client";
import { UptoSvmScheme } from "@x402/svm/upto/client";
import { shop, wallet } from "./agent.ts";

// With no node named, the SDK would use a public one.
const rpcUrl = process.env.SOLANA_RPC;
if (!rpcUrl) throw new Error("SOLANA_RPC must name a Solana node");
const solanaWallet = await generateKeyPairSigner();

await shop(
  wrapFetchWithPaymentFromConfig(fetch, {
    schemes: [
      { network: "eip155:*", client: new ExactEvmScheme(wallet()) },
      { network: "eip155:*", client: new UptoEvmScheme(wallet()) },
      { network: "solana:*", client: new ExactSvmScheme(solanaWallet, { rpcUrl }) },
      { network: "solana:*", client: new UptoSvmScheme(solanaWallet, { rpcUrl }) },
    ],
  }),
);
