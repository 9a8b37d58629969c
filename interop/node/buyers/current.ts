// A buyer on the official TypeScript client.
import { ExactEvmScheme } from "@x402/evm/exact/client";
import { wrapFetchWithPaymentFromConfig } from "@x402/fetch";
import { shop, wallet } from "./agent.ts";

await shop(
  wrapFetchWithPaymentFromConfig(fetch, {
    schemes: [{ network: "eip155:*", client: new ExactEvmScheme(wallet()) }],
    // The local chain's token is not on the client's own list of assets.
    spendControls: { allowedAssets: true },
  }),
);
