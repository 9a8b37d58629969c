// A buyer on the legacy client, which speaks x402 v1.
import { wrapFetchWithPayment } from "x402-fetch";
import { shop, wallet } from "./agent.ts";

await shop(wrapFetchWithPayment(fetch, wallet()));
