"""Checks an export of safe4's audit chain.

It is written from docs/audit.md and shares no code with safe4, so it shows that the page is enough.
"""

import argparse
import base64
import codecs
import hashlib
import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

NO_HASH = "0" * 64
ENTRY = re.compile(rb'(?P<hashed>\{.*),"entry_hash":"(?P<hash>[0-9a-f]{64})"\}')
CHECKPOINT = re.compile(
    r"(?P<signed>safe4 audit checkpoint v1\n(?P<count>[0-9]+)\n(?P<hash>[0-9a-f]{64})\n"
    r"(?P<key>safe4\+(?P<key_id>[0-9a-f]{8})\+(?P<public>\S+))\n)"
    r"\n\u2014 safe4 (?P<signature>\S+)\n"
)
ED25519_TAG = b"\x01"


@dataclass(frozen=True)
class Head:
    """A chain's length, and the hash of its last entry."""

    count: int = 0
    entry_hash: str = NO_HASH


def extend(head: Head, line: bytes) -> Head:
    """Return the head after one more entry, or raise ValueError."""
    parts = ENTRY.fullmatch(line)
    if not parts:
        raise ValueError("it does not end in an entry_hash")
    entry_hash = parts["hash"].decode()
    if hashlib.sha256(parts["hashed"]).hexdigest() != entry_hash:
        raise ValueError("its bytes do not give its entry_hash")
    entry = json.loads(line)
    if entry.get("sequence_number") != head.count + 1:
        raise ValueError("it has another sequence_number")
    if entry.get("previous_hash") != head.entry_hash:
        raise ValueError("its previous_hash is not that of the entry before")
    return Head(head.count + 1, entry_hash)


def heads(export: Iterable[bytes]) -> Iterator[Head]:
    """Yield the empty chain's head, then the head after each entry."""
    head = Head()
    yield head
    for raw in export:
        if line := raw.removeprefix(codecs.BOM_UTF8).strip():
            try:
                head = extend(head, line)
            except ValueError as fault:
                raise ValueError(f"entry {head.count + 1}: {fault}") from fault
            yield head


def read_checkpoint(text: str, trusted_key: str | None) -> Head:
    """Return the head that a checkpoint vouches for, once its signature holds."""
    note = CHECKPOINT.fullmatch(text)
    if not note:
        raise ValueError("the checkpoint is not in the documented form")
    if trusted_key not in (None, note["key"]):
        raise ValueError("the checkpoint names another key")
    public = base64.b64decode(note["public"], validate=True)
    signature = base64.b64decode(note["signature"], validate=True)
    key_id = hashlib.sha256(b"safe4\n" + public).digest()[:4]
    if public[:1] != ED25519_TAG or note["key_id"] != key_id.hex() or signature[:4] != key_id:
        raise ValueError("the checkpoint's key does not fit its key id")
    try:
        key = Ed25519PublicKey.from_public_bytes(public[1:])
        key.verify(signature[4:], note["signed"].encode())
    except InvalidSignature as fault:
        raise ValueError("the checkpoint's signature is wrong") from fault
    return Head(int(note["count"]), note["hash"])


def verify(export: Iterable[bytes], checkpoint: Head) -> Head:
    """Return the head of an export that is whole and passes through the checkpoint."""
    for head in heads(export):
        if head.count == checkpoint.count and head != checkpoint:
            raise ValueError(f"entry {head.count}: it is not the one in the checkpoint")
    if head.count < checkpoint.count:
        raise ValueError(f"entry {head.count + 1}: the export ends before the checkpoint")
    return head


def main() -> None:
    """Print the export's head, or name the first fault and exit with 1."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("--checkpoint", type=Path, help="a signed head that the export must reach")
    parser.add_argument("--key", help="the public key that must have signed the checkpoint")
    args = parser.parse_args()
    if args.key is not None and not args.checkpoint:
        parser.error("--key needs --checkpoint")
    try:
        checkpoint = Head()
        if args.checkpoint:
            checkpoint = read_checkpoint(args.checkpoint.read_text("utf-8"), args.key)
        with args.export.open("rb") as export:
            head = verify(export, checkpoint)
    except (OSError, ValueError) as fault:
        sys.exit(str(fault))
    print(head.count, head.entry_hash)


if __name__ == "__main__":
    main()
