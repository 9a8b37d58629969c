// The official facilitator code behind its three HTTP routes, settling on the local chains.
import { x402Facilitator } from "@x402/core/facilitator";
import type { Network } from "@x402/core/types";
import { type FacilitatorEvmSigner, toFacilitatorEvmSigner } from "@x402/evm";
import { ExactEvmScheme } from "@x402/evm/exact/facilitator";
import { ExactEvmSchemeV1 } from "@x402/evm/exact/v1/facilitator";
import express, { type Express } from "express";
import { type Chain, chainSpecs, networkOf } from "./chain.ts";
import { answer } from "./http.ts";

export function facilitatorApp(chains: Chain[]): Express {
  const facilitator = new x402Facilitator();
  for (const chain of chains) {
    const signer = signerFor(chain);
    facilitator.register(networkOf(chain.spec), new ExactEvmScheme(signer));
    if (chain.spec === chainSpecs.baseSepolia) {
      facilitator.registerV1("base-sepolia" as Network, new ExactEvmSchemeV1(signer));
    }
  }

  const app = express().use(express.json());
  app.get(
    "/supported",
    answer(async () => facilitator.getSupported()),
  );
  for (const step of ["verify", "settle"] as const) {
    app.post(
      `/${step}`,
      answer(({ body }) => facilitator[step](body.paymentPayload, body.paymentRequirements)),
    );
  }
  return app;
}

function signerFor({ client }: Chain): FacilitatorEvmSigner {
  // The SDK's signer has viem's methods, with looser argument types.
  const methods = client as unknown as FacilitatorEvmSigner;
  return toFacilitatorEvmSigner({ ...methods, address: client.account.address });
}
