"""A gate's suggestion, as its button says it."""

from typing import NamedTuple

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from plans.core.base.invisible import spelt_out
from plans.core.evaluation.allowance_terms import Terms
from plans.queries.suggestions import mark_of
from plans.wording.suggestions import sentence


class Suggestion(NamedTuple):
    terms: list[Terms]

    @property
    def mark(self) -> str:
        return mark_of(self.terms)

    @property
    def html(self) -> SafeString:
        def code(text: str) -> str:
            return format_html("<code>{}</code>", spelt_out(text))

        return SafeString(sentence(self.terms, code, lambda text: escape(spelt_out(text))))
