"""Storing each long string of a plan once, however many of its rows and events hold it.

In stored JSON a reference takes the string's place. It begins with a character that canonical text always escapes, so
it can be told from anything that a user wrote, and reading gives back exactly the text that was hashed and signed.
"""

import re

from django.core.exceptions import ObjectDoesNotExist
from django.db import connection

from ledger.canonical import sha256

LONG = 2000  # characters
MOST_STRINGS = 20_000  # text with more is stored as it is, since to look through it would hold its plan's lock
MARK = "\x01"

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_REFERENCE = re.compile(f"{MARK}([0-9a-f]{{64}})")


class MissingText(ObjectDoesNotExist):
    """A purge has erased it since its row was read, or someone has tampered with the table."""


def split(stream: str, text: str) -> tuple[str, dict[str, str]]:
    """The canonical text with references in it, and what each key stands for. No two streams share a key."""
    found: dict[str, str] = {}
    if len(text) < LONG or text.count('"') - text.count('\\"') > 2 * MOST_STRINGS:
        return text, found

    def shortened(string: re.Match[str]) -> str:
        if len(whole := string[0]) < LONG:
            return whole
        found[key := sha256(f"{stream} {whole}")] = whole
        return MARK + key

    return _STRING.sub(shortened, text), found


def joined(text: str) -> str:
    """Stored text as it was before `split`. Raises MissingText."""
    if MARK not in text:
        return text
    with connection.cursor() as cursor:  # the fields that call this are below the model

        def whole(reference: re.Match[str]) -> str:
            cursor.execute("SELECT text FROM ledger_longtext WHERE key = %s", [reference[1]])
            if (row := cursor.fetchone()) is None:
                raise MissingText(f"There is no long text {reference[1]}.")
            return str(row[0])

        return _REFERENCE.sub(whole, text)
