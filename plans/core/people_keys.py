"""A file of people's public keys: on each line a name and a key, and after a # anything."""

import re

from ledger import assertions


def read_people(text: str) -> dict[str, str]:
    """The owner of each key. Raises ValueError."""
    owners: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        match line.partition("#")[0].split():
            case []:
                continue
            case [name, key] if re.fullmatch(r"[\w-]{40,}", key, re.ASCII) and len(key) % 4 != 1:
                if owners.setdefault(assertions.encoded(assertions.decoded(key)), name) != name:
                    raise ValueError(f"line {number} gives {name} a key that an earlier line gives to someone else.")
            case _:
                raise ValueError(f"line {number} is not a name and a public key.")
    return owners
