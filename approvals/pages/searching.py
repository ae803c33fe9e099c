"""Finding a word as a person types it, alike on both databases."""

import re
import unicodedata
from collections.abc import Iterable

from django.db.models import Exists, Q, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import Contains

from ledger import long_texts
from ledger.models import LongText

_AMOUNT = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+)(?:\.(\d+))?", re.ASCII)


def holds(fields: Iterable[str], word: str) -> Q:
    """One of the fields has the word in any case or, if it is an amount, however that is written."""
    bare = "".join(letter for letter in word if unicodedata.category(letter) != "Sc")
    word = bare if _AMOUNT.fullmatch(bare) else word  # a page adds the sign of the currency
    return Q(*(_holds(field, word) for field in fields), _connector=Q.OR)


def text_of(field: str) -> Cast:
    """A JSON column as the text that is stored, to be searched."""
    return Cast(field, TextField())


def long_text_holds(field: str, word: str) -> Q:
    """For a JSON column of a row with a `plan`. Its long strings are not in the text that is stored there."""
    has_any = Contains(text_of(field), long_texts.MARK)  # which spares most rows the subquery
    return Q(has_any, Exists(LongText.objects.in_outer(field).filter(holds(["text"], word))))


def _holds(field: str, word: str) -> Q:
    if not word.isascii():
        # SQLite knows the case of ASCII letters only, and so does PostgreSQL in the C locale.
        forms = {unicodedata.normalize(form, word) for form in ("NFC", "NFD")}
        return Q(**{f"{field}__regex": "|".join("".join(map(_in_any_case, form)) for form in sorted(forms))})
    found = Q(**{f"{field}__icontains": word})
    if amount := _AMOUNT.fullmatch(word):
        whole, fraction = amount[1].replace(",", ""), (amount[2] or "").rstrip("0")
        digits = re.sub(r"\B(?=(\d{3})+$)", ",?", whole) + (rf"\.{fraction}0*" if fraction else r"(\.0+)?")
        exactly = rf"(?<![0-9a-f.])(?<![0-9],){digits}(?![0-9a-f]|\.[0-9]|,[0-9]{{3}})"  # nor inside a hex id
        # The plain test goes first, and spares most rows the slow one.
        found |= Q(**{f"{field}__contains": whole[-3:]}) & Q(**{f"{field}__regex": exactly})
    return found


def _in_any_case(letter: str) -> str:
    cases = {letter, letter.lower(), letter.upper(), letter.casefold(), *("ς" if letter.casefold() == "σ" else "")}
    return f"(?:{'|'.join(map(re.escape, sorted(cases)))})"
