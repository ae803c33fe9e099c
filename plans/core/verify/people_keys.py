"""A file of people's public keys: on each line a name and a key, and after a # its code, or anything."""

import re

from ledger import assertions

_CODE = re.compile(r"\s*([0-9a-f]{16})\b")


def read_people(text: str) -> dict[str, str]:
    """The owner of each key. Raises ValueError."""
    owners: dict[str, str] = {}
    # Files that were joined can have a byte order mark for each.
    for number, line in enumerate(re.split("\r?\n\ufeff?|\ufeff", text), 1):
        entry, _, comment = line.partition("#")
        match entry.split():
            case []:
                continue
            case [name, written] if key := assertions.public_key(written):
                # People check their code and not their key, so a true code must not stand beside another key.
                if (code := _CODE.match(comment)) and code[1] != (real := assertions.fingerprint(key)):
                    raise ValueError(f"line {number} gives the code {code[1]} to a key whose code is {real}.")
                if (owner := owners.setdefault(key, name)) != name:
                    raise ValueError(f"line {number} gives {name} a key that an earlier line gives to {owner}.")
            case _:
                raise ValueError(f"line {number} is not a name and a whole public key.")
    return owners
