// Usage: main.ts CERTIFICATE KEY
// Starts every peer, prints one line of JSON that says where they are, and runs until standard input closes.
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import type { Express } from "express";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { Chain, chainSpecs, networkOf } from "./chain.ts";
import { controlApp } from "./control.ts";
import { facilitatorApp } from "./facilitator.ts";
import { listen } from "./http.ts";
import { currentSellerApp, legacySellerApp, price, type Shop } from "./sellers.ts";
import { compileToken } from "./token.ts";

// Leaving by process.exit is what stops the chains.
process.stdin.on("end", () => process.exit()).resume();
process.on("SIGTERM", () => process.exit());

const [cert, key] = process.argv.slice(2).map((path) => readFileSync(path));

async function serve(app: Express): Promise<`http://${string}`> {
  return `http://127.0.0.1:${await listen(http.createServer(app))}`;
}

async function serveTls(app: Express): Promise<string> {
  return `https://localhost:${await listen(https.createServer({ cert, key }, app))}`;
}

const token = compileToken();
const chains = await Promise.all(Object.values(chainSpecs).map((spec) => Chain.start(spec, token)));
const shop: Shop = {
  payee: privateKeyToAddress(generatePrivateKey()),
  facilitator: await serve(facilitatorApp(chains)),
  received: [],
};

console.log(
  JSON.stringify({
    seller: await serveTls(currentSellerApp(shop)),
    legacySeller: await serveTls(legacySellerApp(shop)),
    facilitator: shop.facilitator,
    control: await serve(controlApp(chains, shop)),
    payee: shop.payee,
    price,
    chains: Object.fromEntries(
      chains.map(({ spec, rpc }) => [networkOf(spec), { rpc, token: spec.token, ...spec.domain }]),
    ),
  }),
);
