"""Public keys, and the handovers that lead from each to the next. No Django: this also runs offline."""

import base64
import hashlib
import json
from collections.abc import Sequence
from typing import TypedDict

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ledger.errors import Broken

HANDOVER = "key.handover"


class Handover(TypedDict):
    """`text` names an `old` and a `new` key. Both sign it, so whoever trusts either can trust the other."""

    text: str
    old_sig: str
    new_sig: str


class PublicKey:
    def __init__(self, text: str) -> None:
        """Raises ValueError unless `text` is 32 bytes in base64."""
        raw = base64.b64decode(text, validate=True)
        self._key = Ed25519PublicKey.from_public_bytes(raw)
        self.text = text
        self.id = hashlib.sha256(raw).hexdigest()[:16]

    def signed(self, text: str, signature: str) -> bool:
        try:
            self._key.verify(base64.b64decode(signature, validate=True), text.encode())
        except (InvalidSignature, ValueError):
            return False
        return True


class Keyring:
    """A trusted key, with those before and after it."""

    def __init__(self, trusted: PublicKey, handovers: Sequence[Handover] = ()) -> None:
        line = _succession(handovers) or [trusted]
        self.keys = {key.id: key for key in line}
        self.newest = line[-1]
        if len(self.keys) < len(line):
            raise Broken("The key handovers", "they lead back to a key that was retired.")
        if trusted.id not in self.keys:
            raise Broken("The key handovers", f"none of their keys is the one given, {trusted.id}.")

    def objection(self, text: str, signature: str, key_id: str) -> str | None:
        """Why this is not a good signature, or None if it is."""
        if key_id not in self.keys:
            return f"it was signed with the key {key_id[:16]}, and the trusted key is {self.newest.id}."
        return None if self.keys[key_id].signed(text, signature) else "its signature does not match it."


def _succession(handovers: Sequence[Handover]) -> list[PublicKey]:
    """One unbranched line of keys. A branch is what the thief of a retired key would need."""
    line: list[PublicKey] = []
    for number, handover in enumerate(handovers, 1):
        place = f"Key handover {number}"
        try:
            text, fields = handover["text"], json.loads(handover["text"])
            old, new = PublicKey(fields["old"]), PublicKey(fields["new"])
            is_signed = old.signed(text, handover["old_sig"]) and new.signed(text, handover["new_sig"])
            if not is_signed or fields["type"] != HANDOVER:
                raise Broken(place, "it is not signed by both of its keys.")
        except (KeyError, TypeError, ValueError, RecursionError):
            raise Broken(place, "it is malformed.") from None
        if line and line[-1].id != old.id:
            raise Broken(place, f"it starts from the key {old.id}, and the one before it ends at {line[-1].id}.")
        line += [new] if line else [old, new]
    return line
