"""Verifying an export, with nothing but the file and a public key."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from ledger.chain import EXPORT_END, Chain, Line
from ledger.errors import Broken
from ledger.keyring import Keyring, PublicKey


def verify_export(
    file: Iterable[bytes], key: PublicKey, on_event: Callable[[], object] = lambda: None
) -> tuple[Chain, dict[str, Any]]:
    """The verified chain, which includes the closing line, and that line's fields. Raises Broken."""
    chain, end = None, None
    for number, raw in enumerate(file, 1):
        if not raw.strip():
            continue
        if end:
            raise Broken(f"Line {number}", "it comes after the end of the export.")
        line, handovers = _parse(raw, number, is_first=chain is None)
        chain = chain or Chain(Keyring(key, handovers))
        event = chain.add(line)
        if event["type"] == EXPORT_END:
            end = event
            if line.key != chain.keyring.newest.id:
                raise Broken(f"Line {number}", f"the export is closed with the retired key {line.key}.")
        on_event()
    if chain is None:
        raise Broken("Not a Plangate export", "the file is empty.")
    if end is None:
        raise chain.broken("the file stops before it, with no closing line. The export was cut off.")
    chain.finish()
    return chain, end


def _parse(raw: bytes, number: int, *, is_first: bool) -> tuple[Line, Any]:
    try:
        fields = json.loads(raw)
        line, handovers = Line(*(fields[name] for name in Line._fields)), list(fields.get("handovers", []))
        # Encoding refuses what is not text, and the lone surrogates that JSON can spell.
        "".join(line._replace(data="" if line.data is None else line.data)).encode()  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError, RecursionError):
        expected = "JSON with the texts event, data, hash, sig and key"
        if is_first:
            raise Broken("Not a Plangate export", f"line {number} is not {expected}.") from None
        raise Broken(f"Line {number}", f"it is not {expected}. It was altered or cut off.") from None
    return line, handovers
