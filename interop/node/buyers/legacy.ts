// A buyer on the legacy client, which speaks x402 v1.
import { EnvHttpProxyAgent, setGlobalDispatcher } from "undici";
import { wrapFetchWithPayment } from "x402-fetch";
import { shop, wallet } from "./agent.ts";

// This one replaces the hook of `safe4 env` with the line that the docs give for agents without it.
setGlobalDispatcher(new EnvHttpProxyAgent());

await shop(wrapFetchWithPayment(fetch, wallet()));
