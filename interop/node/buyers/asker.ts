// Buys one decision from a safe4_api with the official TypeScript clients.
// It follows the contract of harness.Asker.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { x402Client } from "@x402/core/client";
import type { PaymentRequired } from "@x402/core/types";
import { ExactEvmScheme } from "@x402/evm/exact/client";
import { wrapFetchWithPayment } from "@x402/fetch";
import { wallet } from "./agent.ts";

const [way, base, question = ""] = process.argv.slice(2);
const payer = new x402Client().register("eip155:*", new ExactEvmScheme(wallet()));

async function overHttp(): Promise<unknown> {
  const payingFetch = wrapFetchWithPayment(fetch, payer);
  return (await payingFetch(`${base}/v1/authorize`, { method: "POST", body: question })).json();
}

async function overMcp(): Promise<unknown> {
  const client = new Client({ name: "asker", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(`${base}/mcp`)));
  // Once it has the list, the client checks each result against its tool's schema.
  await client.listTools();
  const call = { name: "safe4_authorize", arguments: JSON.parse(question) };
  const unpaid = await client.callTool(call);
  const payment = await payer.createPaymentPayload(unpaid.structuredContent as PaymentRequired);
  const paid = await client.callTool({ ...call, _meta: { "x402/payment": payment } });
  await client.close();
  return (paid.structuredContent as { decision: unknown }).decision;
}

console.log(JSON.stringify(await (way === "mcp" ? overMcp() : overHttp())));
