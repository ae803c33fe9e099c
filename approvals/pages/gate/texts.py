"""An argument in Markdown as a text under review: its passages, their comments, and what changed since it was read."""

import re
from collections import defaultdict
from typing import NamedTuple

from django.http import QueryDict
from django.utils.functional import cached_property
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from accounts.models import User
from approvals.pages.formats import markdown, rows
from approvals.pages.gate import drawing
from ledger.canonical import sha256
from plans.errors import Unusable
from plans.models import Comment, Gate
from plans.queries import revisions
from plans.queries.comments import Draft, own_words

MOST_FIELDS = 300  # a form may have a thousand in all

_FIELD = re.compile(r"on-(?:(?P<first>\d{1,9})-(?P<last>\d{1,9})|lines):(?P<argument>.*)", re.DOTALL)
_LINES = re.compile(r"\s*(?P<first>\d{1,9})\s*(?:(?:-|–|to)\s*(?P<last>\d{1,9})\s*)?")


class Passage(NamedTuple):
    first: int
    last: int
    html: SafeString
    comments: list[Comment]
    field: str  # empty if the text has too many passages for each to have one
    typed: str


class Answered(NamedTuple):
    comment: Comment
    is_unchanged: bool


class Stretch(NamedTuple):
    """Rows of the difference, and the comments on the passages that end with them."""

    html: SafeString
    comments: list[Answered]


class Text:
    def __init__(self, gate: Gate, name: str, person: User, typed: QueryDict | None = None) -> None:
        self.gate, self.name, self._person, self._typed = gate, name, person, typed or QueryDict()
        self.source: str = gate.preview["args"][name]

    @property
    def anchor(self) -> str:
        return f"text-{self.gate.pk}-{sha256(self.name)[:6]}"

    @cached_property
    def comments(self) -> list[Comment]:
        return _comments(self.gate, self.name)

    @cached_property
    def passages(self) -> list[Passage]:
        """Empty if it cannot be rendered whole."""
        blocks = (drawing.tried(markdown.blocks, self.source) or []) if drawing.fits(self.source) else []
        found, left = [], self.comments
        for number, (first, last, html) in enumerate(blocks, 1):
            # A comment stands under the passage in which it ends, or else under the one before it.
            next_line = blocks[number][0] if number < len(blocks) else len(self.source) + 2
            own, left = [c for c in left if c.last_line < next_line], [c for c in left if c.last_line >= next_line]
            field = f"on-{first}-{last}:{self.name}" if len(blocks) <= MOST_FIELDS else ""
            found.append(Passage(first, last, SafeString(html), own, field, str(self._typed.get(field, ""))))
        return found

    @property
    def numbered(self) -> SafeString | None:
        return drawing.as_rows(rows.plain(self.source)) if self.passages else None

    @property
    def typed_on_lines(self) -> tuple[str, str]:
        return str(self._typed.get(f"lines:{self.name}", "")), str(self._typed.get(f"on-lines:{self.name}", ""))

    @cached_property
    def earlier(self) -> Gate | None:
        earlier = revisions.last_read(self.gate, self._person)
        return earlier if earlier and isinstance(earlier.preview["args"].get(self.name), str) else None

    @property
    def earlier_comments(self) -> list[Comment]:
        return _comments(self.earlier, self.name) if self.earlier else []

    @property
    def earlier_words(self) -> list[tuple[User, str]]:
        """What those who decided on the earlier revision said of the whole."""
        if self.earlier is None:
            return []
        said = [
            (each.person, own_words(each, self.earlier)) for each in self.earlier.decisions.select_related("person")
        ]
        return [(person, words) for person, words in said if words]

    @property
    def is_unchanged(self) -> bool:
        return self.earlier is not None and self.earlier.preview["args"][self.name] == self.source

    @cached_property
    def changes(self) -> list[Stretch]:
        """Empty if there is no earlier revision, or if either is too long to be shown whole."""
        if self.earlier is None:
            return []
        before = self.earlier.preview["args"][self.name]
        if not (drawing.fits(before) and drawing.fits(self.source)):
            return []
        every = drawing.tried(rows.difference, before, self.source) or rows.replacement(before, self.source)
        ending = defaultdict[int, list[Answered]](list)
        for comment in self.earlier_comments:
            span = rows.span_of(every, comment.first_line, comment.last_line)
            passage = "\n".join(before.split("\n")[comment.first_line - 1 : comment.last_line])
            has_moved = bool(passage.strip()) and self.source.count(passage) >= before.count(passage)
            has_moved &= f"\n{passage}\n" in f"\n{self.source}\n"
            is_same = all(row.style in ("same", "far") for row in every[span])
            ending[span.stop].append(Answered(comment, is_same or has_moved))
            every[span] = [row._replace(style="same") if row.style == "far" else row for row in every[span]]
        ends = sorted({*ending, len(every)})
        return [Stretch(drawing.as_rows(every[a:b]), ending[b]) for a, b in zip([0, *ends], ends, strict=False)]


def drafts_in(posted: QueryDict) -> list[Draft]:
    """The comments that were typed into a gate's form."""
    found = []
    for key in posted:
        if (field := _FIELD.fullmatch(key)) and (text := str(posted[key])).strip():
            name = field["argument"]
            lines = field if field["first"] else _LINES.fullmatch(str(posted.get(f"lines:{name}", "")))
            if lines is None:
                raise Unusable("bad_comment", gettext("Say which lines the comment is about, as 4 or as 4-7."))
            found.append(Draft(text, int(lines["first"]), int(lines["last"] or lines["first"]), name))
    return found


def _comments(gate: Gate, name: str) -> list[Comment]:
    return list(gate.comments.filter(argument=name).select_related("author"))


def without_drafts(posted: QueryDict) -> QueryDict:
    left = posted.copy()
    for key in posted:
        if _FIELD.fullmatch(key) or key.startswith("lines:"):
            del left[key]
    return left
