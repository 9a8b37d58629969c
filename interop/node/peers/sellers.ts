// Two sellers of the same goods: one on the official middleware, one on the legacy v1 middleware.
import { HTTPFacilitatorClient } from "@x402/core/server";
import { ExactEvmScheme } from "@x402/evm/exact/server";
import { paymentMiddlewareFromConfig } from "@x402/express";
import express, { type Express, type RequestHandler } from "express";
import type { Address } from "viem";
import { paymentMiddleware as legacyPaymentMiddleware } from "x402-express";
import { type ChainSpec, chainSpecs, networkOf } from "./chain.ts";

/** The price of everything, in atomic units of a six-decimal dollar. */
export const price = 10_000;

export interface ReceivedPayment {
  path: string;
  header: string;
  value: string;
}

export interface Shop {
  payee: Address;
  facilitator: `http://${string}`;
  /** Gains every payment header that reaches a seller, valid or not. */
  received: ReceivedPayment[];
}

interface Product {
  description: string;
  /** One offer for each, in this order. The legacy seller offers only Base Sepolia. */
  chains: ChainSpec[];
}

const { base, baseSepolia, local } = chainSpecs;
const marketData = "Market data API subscription";

const catalogue: Record<string, Product> = {
  "/market-data": { description: marketData, chains: [baseSepolia] },
  "/gift-card": { description: "Gift card", chains: [baseSepolia] },
  "/two-networks/market-data": { description: marketData, chains: [base, baseSepolia] },
  "/local-chain/market-data": { description: marketData, chains: [local] },
};

export function currentSellerApp(shop: Shop): Express {
  const routes = routesFor(({ description, chains }) => ({
    description,
    accepts: chains.map((chain) => ({
      scheme: "exact",
      network: networkOf(chain),
      payTo: shop.payee,
      price: { amount: String(price), asset: chain.token, extra: chain.domain },
    })),
  }));
  const facilitator = new HTTPFacilitatorClient({ url: shop.facilitator });
  const schemes = [{ network: "eip155:*" as const, server: new ExactEvmScheme() }];
  return sellerApp(shop, paymentMiddlewareFromConfig(routes, facilitator, schemes));
}

export function legacySellerApp(shop: Shop): Express {
  const routes = routesFor(({ description }) => ({
    price: price / 1e6,
    network: "base-sepolia" as const,
    config: { description },
  }));
  return sellerApp(shop, legacyPaymentMiddleware(shop.payee, routes, { url: shop.facilitator }));
}

function routesFor<Terms>(terms: (product: Product) => Terms): Record<string, Terms> {
  return Object.fromEntries(Object.entries(catalogue).map(([path, item]) => [`GET ${path}`, terms(item)]));
}

function sellerApp(shop: Shop, paywall: RequestHandler): Express {
  const app = express();
  app.use((request, _response, next) => {
    for (const header of ["Payment-Signature", "X-Payment"]) {
      const value = request.get(header);
      if (value !== undefined) shop.received.push({ path: request.path, header, value });
    }
    next();
  });
  app.use(paywall);
  for (const [path, { description }] of Object.entries(catalogue)) {
    app.get(path, (_request, response) => response.json({ delivered: description }));
  }
  return app;
}
