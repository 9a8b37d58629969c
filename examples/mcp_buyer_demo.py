#!/usr/bin/env python3
"""Buy one decision from a safe4 server, over MCP, and pay for it by x402.

    pip install httpx
    python mcp_buyer_demo.py http://127.0.0.1:8403 --dry-run

The dry run stops at the challenge, and signs nothing. To buy, also install eth-account
and put a funded wallet's key in SAFE4_BUYER_PRIVATE_KEY.
"""

import argparse
import base64
import ipaddress
import json
import os
import secrets
import sys
import time
from typing import Any

import httpx

Json = dict[str, Any]

KEY_VARIABLE = "SAFE4_BUYER_PRIVATE_KEY"
PROTOCOL_VERSION = "2025-06-18"
# The server chooses the terms, so the buyer bounds them.
DEFAULT_MAX_AMOUNT = 100_000
MAX_VALIDITY_SECONDS = 600
ATTEMPTS = 5

QUESTION: Json = {
    "task": "Research competitor pricing for the Q4 strategy deck",
    "purchase": "Market data API subscription",
    "purchase_purpose": "Competitor pricing for the deck",
    "amount": "0.50",
    "currency": "USDC",
    "counterparty": "data.example.com",
    "service_category": "market-data",
    "allowed_service_categories": ["market-data", "research"],
}

TRANSFER_FIELDS = {
    "from": "address",
    "to": "address",
    "value": "uint256",
    "validAfter": "uint256",
    "validBefore": "uint256",
    "nonce": "bytes32",
}


class DemoError(Exception):
    """A reason to stop that needs no traceback."""


class NoAnswerError(DemoError):
    """The request may or may not have arrived."""


def say(text: str) -> None:
    """Print a line. Control characters from the server are shown, not obeyed."""
    print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), flush=True)


def is_loopback(host: str) -> bool:
    """Tell whether a host is this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Server:
    """As much of an MCP client as a stateless server needs."""

    def __init__(self, base_url: str) -> None:
        self.url = base_url.rstrip("/").removesuffix("/mcp") + "/mcp/"
        self.http = httpx.Client(
            timeout=60,
            headers={"Accept": "application/json, text/event-stream"},
            # A proxy cannot reach this machine's loopback.
            trust_env=not is_loopback(httpx.URL(self.url).host),
        )

    def request(self, method: str, params: Json) -> Json:
        """Make one JSON-RPC call, and return its result."""
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            response = self.http.post(self.url, json=message)
        except httpx.HTTPError as error:
            raise NoAnswerError(f"{self.url} did not answer: {error}") from error
        try:
            return dict(response.json()["result"])
        except (ValueError, KeyError, TypeError) as error:
            detail = f"{response.status_code} {response.text[:200]!r}"
            raise NoAnswerError(f"{self.url} gave no MCP result: {detail}") from error

    def call(self, tool: str, arguments: Json) -> Json:
        """Call a tool, and return its structured result."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        return dict(result["structuredContent"])


def choose(offers: list[Json], network: str | None, max_amount: int) -> Json:
    """Return the first offer that this buyer can pay, if its price is bearable."""
    for offer in offers:
        payable = offer["scheme"] == "exact" and offer["network"].startswith("eip155:")
        if not payable or network not in (None, offer["network"]):
            continue
        if int(offer["amount"]) > max_amount:
            raise DemoError(f"the server asks {offer['amount']}, and --max-amount is {max_amount}")
        return offer
    raise DemoError(f"no offer can be paid by EIP-3009 on {network or 'an EVM network'}")


def sign(offer: Json, resource: Json, key: str) -> str:
    """Authorize exactly the offer's amount to its payee, and return the payment as base64."""
    try:
        from eth_account import Account  # the dry run must work without it
    except ImportError as error:
        raise DemoError("signing needs eth-account: pip install eth-account") from error
    try:
        account = Account.from_key(key)
    except ValueError:
        raise DemoError(f"{KEY_VARIABLE} must be 32 bytes in hex") from None
    life = min(int(offer["maxTimeoutSeconds"]), MAX_VALIDITY_SECONDS)
    authorization = {
        "from": account.address,
        "to": offer["payTo"],
        "value": offer["amount"],
        "validAfter": "0",
        "validBefore": str(int(time.time()) + life),
        "nonce": "0x" + secrets.token_hex(32),
    }
    domain = {
        "name": offer["extra"]["name"],
        "version": offer["extra"]["version"],
        "chainId": int(offer["network"].removeprefix("eip155:")),
        "verifyingContract": offer["asset"],
    }
    fields = [{"name": name, "type": kind} for name, kind in TRANSFER_FIELDS.items()]
    signed = account.sign_typed_data(domain, {"TransferWithAuthorization": fields}, authorization)
    payload = {"signature": "0x" + bytes(signed.signature).hex(), "authorization": authorization}
    payment = {"x402Version": 2, "accepted": offer, "resource": resource, "payload": payload}
    return base64.b64encode(json.dumps(payment).encode()).decode()


def buy(server: Server, payment: str) -> Json:
    """Send the question with its payment. Sending it again is never charged again."""
    trouble = ""
    for attempt in range(ATTEMPTS):
        time.sleep(attempt)
        try:
            answer = server.call("safe4_authorize", {**QUESTION, "payment": payment})
        except NoAnswerError as error:
            trouble = str(error)
            continue
        if answer["status"] == "ok":
            return dict(answer["decision"])
        trouble = f"{answer.get('error')}: {answer.get('message')}"
        if answer.get("error") not in ("SETTLEMENT_PENDING", "UNAVAILABLE"):
            break
    raise DemoError(f"no decision came: {trouble!r}")


def run(options: argparse.Namespace) -> None:
    """Go through the steps, and print each."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and not options.dry_run:
        raise DemoError(f"set {KEY_VARIABLE} to buy a decision, or add --dry-run")
    server = Server(options.base_url)
    client = {"name": "mcp_buyer_demo", "version": "1"}
    hello = {"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client}
    say(f"Connected to {server.request('initialize', hello)['serverInfo']['name']}")
    say("Tools: " + ", ".join(tool["name"] for tool in server.request("tools/list", {})["tools"]))
    prices = server.call("safe4_price", {})
    if not prices["accepts"]:
        raise DemoError("this server has no price: it answers only agents that have a token")
    say(f"Price: ${prices['price']}")

    unpaid = server.call("safe4_authorize", QUESTION)
    if unpaid["status"] != "payment_required":
        raise DemoError(f"a challenge was expected: {unpaid}")
    challenge = unpaid["x402_challenge"]
    for each in challenge["accepts"]:
        terms = f"{each['amount']} of {each['asset']} to {each['payTo']} on {each['network']}"
        say(f"Challenge (payment_required): {terms}")
    if options.dry_run:
        say("Dry run: nothing was signed.")
        return

    offer = choose(challenge["accepts"], options.network, options.max_amount)
    decision = buy(server, sign(offer, challenge["resource"], key))
    say(f"Decision: {decision['decision']} {decision['reason_code']}. {decision['reason']}")
    say(f"Paid: {decision['payment']['amount']}, transaction {decision['payment']['transaction']}")
    say(f"Audit entry {decision['audit']['sequence_number']}: {decision['audit']['entry_hash']}")


def main() -> None:
    """Read the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("base_url", metavar="BASE_URL", help="the address of a safe4_api")
    parser.add_argument("--dry-run", action="store_true", help="stop before signing")
    parser.add_argument("--network", help="pay there, such as eip155:84532 (default: the first)")
    parser.add_argument(
        "--max-amount",
        type=int,
        default=DEFAULT_MAX_AMOUNT,
        help="the most to pay, in atomic units (default: %(default)s, which is 0.10 USDC)",
    )
    try:
        run(parser.parse_args())
    except (DemoError, httpx.InvalidURL) as error:
        sys.exit(f"mcp_buyer_demo: {error}")


if __name__ == "__main__":
    main()
