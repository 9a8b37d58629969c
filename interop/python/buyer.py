"""A buyer on the official Python x402 client.

Usage: buyer.py {requests,httpx} URL...
It follows the contract of harness.Buyer.
"""

import asyncio
import json
import os
import sys

import httpx
import requests
from eth_account import Account
from x402 import x402Client, x402ClientSync
from x402.http.clients.httpx import x402HttpxClient
from x402.http.clients.requests import x402_requests
from x402.mechanisms.evm.exact.register import register_exact_evm_client
from x402.mechanisms.evm.signers import EthAccountSigner


def report(response: requests.Response | httpx.Response) -> None:
    """Print one answer as a line of JSON."""
    headers = dict(response.headers)
    print(json.dumps({"status": response.status_code, "headers": headers, "body": response.text}))


def shop_with_requests(signer: EthAccountSigner, urls: list[str]) -> None:
    """Buy through the SDK's requests session, which obeys the proxy variables."""
    with x402_requests(register_exact_evm_client(x402ClientSync(), signer)) as session:
        for url in urls:
            report(session.get(url))


async def shop_with_httpx(signer: EthAccountSigner, urls: list[str]) -> None:
    """Buy through the SDK's httpx client, which obeys them by the hook of `safe4 env`."""
    paying = register_exact_evm_client(x402Client(), signer)
    async with x402HttpxClient(paying, timeout=None) as client:
        for url in urls:
            report(await client.get(url))


def main() -> None:
    """Fetch each URL with the HTTP library that the first argument names."""
    signer = EthAccountSigner(Account.from_key(os.environ["BUYER_PRIVATE_KEY"]))
    match sys.argv[1:]:
        case ["requests", *urls]:
            shop_with_requests(signer, urls)
        case ["httpx", *urls]:
            asyncio.run(shop_with_httpx(signer, urls))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
