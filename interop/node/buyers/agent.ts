// What the Node buyers share. They follow the contract of harness.Buyer.
import { isHex, type LocalAccount } from "viem";
import { privateKeyToAccount } from "viem/accounts";

export function wallet(): LocalAccount {
  const key = process.env.BUYER_PRIVATE_KEY;
  if (!isHex(key)) throw new Error("BUYER_PRIVATE_KEY must be a 0x-prefixed key");
  return privateKeyToAccount(key);
}

/** Fetches each URL on the command line and prints its answer. */
export async function shop(payingFetch: (url: string) => Promise<Response>): Promise<void> {
  for (const url of process.argv.slice(2)) {
    const response = await payingFetch(url);
    const headers = Object.fromEntries(response.headers);
    console.log(JSON.stringify({ status: response.status, headers, body: await response.text() }));
  }
}
