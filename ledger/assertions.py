"""What a passkey signs, and checking that it did. No Django: this also runs offline.

A statement is hashed with a nonce. That hash is the challenge, unless one touch covers several statements: then the
challenge is the root of a hash tree, and each keeps its `path` to the root, which tells nothing of the others.
"""

import hashlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from ledger.canonical import digest

Statement = dict[str, Any]

_DECIDED = ("gate", "kind", "digest", "decision")


def decision(plan_id: str, decided: Mapping[str, Any]) -> Statement:
    """From the data of `gate.decided`. What a person answers is not in the gate's digest, so it is signed as well."""
    statement = {"type": "decision", "plan": plan_id, **{key: decided[key] for key in _DECIDED}}
    if decided["kind"] in ("question", "in_doubt"):
        statement["answer"] = digest([decided["comment"], decided.get("output")])
    return statement


def allowance(plan_id: str, with_gate: int, terms: dict[str, Any], agent: str = "") -> Statement:
    """Of one that is granted together with an approval, and so has no gate of its own yet.

    A standing one is for the `agent`, and is checked where nothing is known of the plan.
    """
    whose = {"agent": agent} if terms.get("standing") else {"plan": plan_id}
    return {"type": "allowance", **whose, "with_gate": with_gate, "terms": digest(terms)}


def leaf(statement: Statement, nonce: str) -> str:
    return digest({**statement, "nonce": nonce})


def root(leaf: str, path: Iterable[str]) -> bytes:
    return bytes.fromhex(reduce(lambda one, other: digest(sorted([one, other])), path, leaf))


def paths(leaves: Sequence[str]) -> dict[str, list[str]]:
    """For each of these different leaves, the hashes beside it on its way to the root."""
    if len(leaves) == 1:
        return {leaves[0]: []}
    left, right = paths(leaves[: len(leaves) // 2]), paths(leaves[len(leaves) // 2 :])
    left_top, right_top = (root(*next(iter(half.items()))).hex() for half in (left, right))
    return {each: [*path, top] for half, top in ((left, right_top), (right, left_top)) for each, path in half.items()}


def fingerprint(public_key: str) -> str:
    return hashlib.sha256(decoded(public_key)).hexdigest()[:16]


def public_key(text: str) -> str | None:
    """In the ledger's spelling, if the text is a whole public key."""
    from webauthn.helpers import decode_credential_public_key, decoded_public_key_to_cryptography

    try:
        decoded_public_key_to_cryptography(decode_credential_public_key(raw := decoded(text)))
    except Exception:  # the library lets the errors of its parsers through
        return None
    return encoded(raw)


def encoded(raw: bytes) -> str:
    return urlsafe_b64encode(raw).decode().rstrip("=")


def decoded(text: str) -> bytes:
    return urlsafe_b64decode(f"{text}==")


def verify(assertion: dict[str, Any], challenge: bytes, count_before: int = 0) -> int:
    """Check that its key signed the challenge, with the person verified. Returns the device's count of signatures.

    Raises ValueError.
    """
    # Late, so that it costs nothing where there are no passkeys.
    from webauthn import verify_authentication_response
    from webauthn.helpers.exceptions import WebAuthnException

    response = {
        "authenticatorData": assertion["authenticator_data"],
        "clientDataJSON": assertion["client_data"],
        "signature": assertion["signature"],
    }
    try:
        return verify_authentication_response(
            credential={"id": "AA", "rawId": "AA", "type": "public-key", "response": response},  # no id is signed
            expected_challenge=challenge,
            expected_rp_id=assertion["rp_id"],
            expected_origin=assertion["origin"],
            credential_public_key=decoded(assertion["key"]),
            credential_current_sign_count=count_before,
            require_user_verification=True,
        ).new_sign_count
    except WebAuthnException as error:
        raise ValueError(str(error).partition(". See __cause__")[0]) from None
    except Exception:  # the library lets the errors of its parsers through
        raise ValueError("It is not well formed") from None
