// The routes through which tests set the peers up and see what happened.
import express, { type Express } from "express";
import { getAddress } from "viem";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { type Chain, networkOf } from "./chain.ts";
import { answer } from "./http.ts";
import { price, type Shop } from "./sellers.ts";

const funding = BigInt(100 * price);

export function controlApp(chains: Chain[], shop: Shop): Express {
  async function newWallet(): Promise<{ key: string; address: string }> {
    const key = generatePrivateKey();
    const address = privateKeyToAddress(key);
    await Promise.all(chains.map((chain) => chain.mint(address, funding)));
    return { key, address };
  }

  async function balances(owner: string): Promise<Record<string, number>> {
    const pairs = chains.map(async (chain) => [
      networkOf(chain.spec),
      Number(await chain.balanceOf(getAddress(owner))),
    ]);
    return Object.fromEntries(await Promise.all(pairs));
  }

  return express()
    .post("/wallets", answer(newWallet))
    .post(
      "/balances",
      answer(({ query }) => balances(String(query.owner))),
    )
    .post(
      "/take-payments",
      answer(async () => shop.received.splice(0)),
    );
}
