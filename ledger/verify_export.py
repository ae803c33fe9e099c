"""Verifying an export, with nothing but the file and a public key."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ledger.chain import EXPORT_END, Chain, Line, NewCheck
from ledger.errors import Broken
from ledger.keyring import Keyring, PublicKey
from ledger.tree_links import check_links


class Verified(NamedTuple):
    chains: list[Chain]  # each includes its closing line
    made_at: str
    links: int


def verify_export(
    file: Iterable[bytes], key: PublicKey, on_event: Callable[[], object] = lambda: None, new_check: NewCheck = None
) -> Verified:
    """Of one stream, or of a tree's. Raises Broken."""
    lines = ((number, raw) for number, raw in enumerate(file, 1) if raw.strip())
    first, end, closing = _stream(lines, key, on_event, new_check, None)
    tree = json.loads(closing.data or "{}").get("tree")
    chains = {str(first.stream): first}
    for name, (seq, head) in (tree or {}).items():
        chain, its_end, _ = _stream(lines, key, on_event, new_check, name)
        if (its_end["seq"] - 1, its_end["prev"]) != (seq, head):
            raise Broken(f"The stream of {name}", "it is not the one that was exported with this tree.")
        chains[name] = chain
    for number, _ in lines:
        raise Broken(f"Line {number}", "it comes after the end of the export.")
    links = 0 if tree is None else check_links({name: chain.links for name, chain in chains.items()})
    return Verified(list(chains.values()), end["at"], links)


def _stream(
    lines: Iterator[tuple[int, bytes]],
    key: PublicKey,
    on_event: Callable[[], object],
    new_check: NewCheck,
    name: str | None,
) -> tuple[Chain, dict[str, Any], Line]:
    """The next stream, with its closing event and line."""
    chain = None
    for number, raw in lines:
        line, handovers = _parse(raw, number, is_first=chain is None and name is None)
        chain = chain or Chain(Keyring(key, handovers), name, new_check)
        event = chain.add(line)
        on_event()
        if event["type"] == EXPORT_END:
            if line.key != chain.keyring.newest.id:
                raise Broken(f"Line {number}", f"the export is closed with the retired key {line.key}.")
            chain.finish()
            return chain, event, line
    if chain:
        raise chain.broken("the file stops before it, with no closing line. The export was cut off.")
    if name:
        raise Broken(f"The stream of {name}", "the file stops before it. The export was cut off.")
    raise Broken("Not a Plangate export", "the file is empty.")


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
