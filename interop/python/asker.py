"""Buys one decision from a safe4_api with the official Python clients.

Usage: asker.py {http,mcp} BASE_URL QUESTION
It follows the contract of harness.Asker.
"""

import asyncio
import json
import os
import sys

from eth_account import Account
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from x402 import x402Client, x402ClientSync
from x402.http.clients.requests import x402_requests
from x402.mcp.client import x402MCPSession
from x402.mechanisms.evm.exact.register import register_exact_evm_client
from x402.mechanisms.evm.signers import EthAccountSigner


def over_http(signer: EthAccountSigner, base: str, question: dict[str, object]) -> None:
    """Ask through the x402 SDK's requests session."""
    with x402_requests(register_exact_evm_client(x402ClientSync(), signer)) as session:
        print(session.post(base + "/v1/authorize", data=json.dumps(question)).text)


async def over_mcp(signer: EthAccountSigner, base: str, question: dict[str, object]) -> None:
    """Ask through the x402 SDK's wrapper around the MCP SDK's session."""
    async with (
        streamable_http_client(base + "/mcp") as (read, write, _),
        ClientSession(read, write) as session,
    ):
        paying = x402MCPSession(session, register_exact_evm_client(x402Client(), signer))
        await paying.initialize()
        result = await paying.call_tool("safe4_authorize", question)
    if result.payment_response is None:
        sys.exit(f"no receipt came with {result.content}")
    print(json.dumps(result.raw_result.structuredContent["decision"]))


def main() -> None:
    """Ask in the way that the first argument names."""
    signer = EthAccountSigner(Account.from_key(os.environ["BUYER_PRIVATE_KEY"]))
    match sys.argv[1:]:
        case ["http", base, question]:
            over_http(signer, base, json.loads(question))
        case ["mcp", base, question]:
            asyncio.run(over_mcp(signer, base, json.loads(question)))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
