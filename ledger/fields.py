"""Model fields for text that came from outside."""

import json
from typing import TYPE_CHECKING, Any

from django.db import models

from ledger import long_texts
from ledger.canonical import canonical

if TYPE_CHECKING:
    _AnyField = models.Field[Any, Any]
    _TextField = models.TextField[str, str]
else:
    _AnyField = models.Field
    _TextField = models.TextField


class CanonicalField(_AnyField):
    """A JSON value stored as its canonical text. `jsonb` would rewrite numbers, and so change digests."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else canonical(value)

    def from_db_value(self, text: str | None, *_: Any) -> Any:
        return None if text is None else json.loads(long_texts.joined(text))

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)


class CanonicalTextField(_TextField):
    """Canonical text that is read as text, with its `long_texts` put back."""

    def from_db_value(self, text: str | None, *_: Any) -> str | None:
        try:
            return text and long_texts.joined(text)
        except long_texts.MissingText:
            return None  # as if the whole had been erased, which the verifier accepts only after a purge


class ProseField(_TextField):
    """Text for people to read and search. PostgreSQL cannot store NUL, so its symbol stands in."""

    def get_prep_value(self, value: Any) -> Any:
        return prose(value) if isinstance(value, str) else value


def prose(text: str) -> str:
    return text.replace("\0", "\N{SYMBOL FOR NULL}")
