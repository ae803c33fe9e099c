"""Recognising a filled English template, and filling its translation with the same values.

The English is all that is stored, also by earlier releases, so this is where a sentence gets its parameters back.
A value is only ever moved: whatever is not recognised is shown as it is, and nothing is dropped.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from string import Formatter
from typing import NamedTuple

from plans.core.evaluation.quorum import AUTH_METHOD_WORDS

# The text can hold an agent's words, so these bound the work.
MOST_SENTENCES, LONGEST_PHRASE, MOST_READINGS, MOST_STEPS, DEEPEST = 40, 2000, 24, 5000, 6

_END = re.compile(r"(?<=[.?])(?= )|(?=\n)|$")
_PLACE = re.compile(r"(?:line \d+, )?(?:line \d+|\S+):(?= )")  # before a problem, or a step's failure
_AND = re.compile(r", and |, | and ")
_BETWEEN = re.compile(f"{_AND.pattern}| or ")
_SPACED = re.compile("[\u4e00-\u9fff] [\u4e00-\u9fff]")
# Fields that hold one word, so that “Call {tool}” is not read into “Call the supplier”.
_ONE_WORD = frozenset(
    {"tool", "count", "number", "quorum", "version", "first", "last", "step", "field", "agent", "person"}
)


def closed_up(sentence: str, value: str) -> str:
    """A translation has spaces around a field, for a Latin name. This drops those between two Chinese words."""
    before, found, after = sentence.partition(value) if value else (sentence, "", "")
    if found and _SPACED.fullmatch(before[-2:] + value[0]):
        before = before[:-1]
    if found and _SPACED.fullmatch(value[-1] + after[:2]):
        after = after[1:]
    return before + found + after


class Field(NamedTuple):
    name: str
    is_own: bool  # it holds Plangate's words, and not a user's


class Template:
    def __init__(self, english: str, translation: str) -> None:
        self.english, self._translation = english, list(Formatter().parse(translation))
        self.literals, self.fields = [""], list[Field]()
        for literal, name, _, conversion in Formatter().parse(english):
            self.literals[-1] += literal
            if name:
                self.fields.append(Field(name, conversion == "s"))
                self.literals.append("")
        self.clue, self.weight = max(self.literals, key=len), sum(map(len, self.literals))
        self.is_open = not self.literals[-1]  # its last field runs to the end of the text
        ends_in_words = self.is_open and (self.fields[-1].is_own or self.literals[-2].endswith((": ", "? ")))
        self.is_sentence = english.endswith((".", "?", ".)")) or (ends_in_words and not english[0].islower())
        self.is_sentence &= self.weight > 7
        self.has_joiner = any(map(_BETWEEN.search, self.literals))
        # It adds to another phrase, whose last field would otherwise take it for part of a name.
        self.is_suffix = english in ("{people!s} {how!s}", "{people!s} ({levels!s})")
        self.is_headline = english[0].isupper() and not english.endswith(".")

    def readings(self, text: str, spend: Callable[[], bool]) -> Iterator[list[str]]:
        """The ways in which the text is this template, as the values of its fields."""

        def from_field(index: int, start: int) -> Iterator[list[str]]:
            after, is_last = self.literals[index + 1], index + 1 == len(self.fields)
            end = len(text) - len(after) if is_last else text.find(after, start + 1)
            while end > start and spend():
                value = text[start:end]
                if " " in value and self.fields[index].name in _ONE_WORD:
                    return
                if is_last:
                    yield [value]
                    return
                if index == 0 and not self.literals[0] and (". " in value or "\n" in value):
                    return  # it would have begun in an earlier sentence
                yield from ([value, *rest] for rest in from_field(index + 1, end + len(after)))
                end = text.find(after, end + 1)

        if not self.fields:
            yield from [[]] * (text == self.literals[0])
        elif text.startswith(self.literals[0]) and text.endswith(self.literals[-1]):
            yield from islice(from_field(0, len(self.literals[0])), MOST_READINGS)

    def filled(self, values: list[str]) -> str:
        named = {field.name: value for field, value in zip(self.fields, values, strict=True)}
        words = "".join(literal + (named[name] if name else "") for literal, name, _, _ in self._translation)
        for field in (field for field in self.fields if field.is_own):
            words = closed_up(words, named[field.name])
        return words


class Phrasebook:
    def __init__(self, translations: Mapping[str, str], series: Callable[[list[str], int, str], str]) -> None:
        # The one with the most words of its own is the likeliest.
        self.templates = sorted((Template(*pair) for pair in translations.items()), key=lambda each: -each.weight)
        self.fixed = {each.literals[0]: each.filled([]) for each in self.templates if not each.fields}
        self.series = series

    def sentences(self, text: str) -> str:
        return _Reader(self, text).sentences(text)

    def headline(self, text: str) -> str:
        reader = _Reader(self, text)
        return reader.first(text, lambda template: template.is_headline) or text

    def filled(self, english: str, *values: str) -> str:
        known = (template for template in self.templates if template.english == english)
        return next(known, Template(english, english)).filled([*values])

    def phrase(self, text: str) -> str:
        return self.fixed.get(text) or _Reader(self, text).phrase(text) or text


class _Reader:
    """Reads one text."""

    def __init__(self, book: Phrasebook, text: str) -> None:
        self._book, self._steps, self._depth = book, MOST_STEPS, 0
        self._templates = [template for template in book.templates if template.clue in text]

    def sentences(self, text: str) -> str:
        said = ""
        for _ in range(MOST_SENTENCES):
            rest = text.lstrip()
            if not rest:
                break
            gap = text[: len(text) - len(rest)]
            ends = [end.start() for end in islice(_END.finditer(rest), MOST_SENTENCES)]
            unknown = place.end() if (place := _PLACE.match(rest)) else ends[0]
            words, end = self._sentence(rest, ends) or (rest[:unknown], unknown)
            said += ("" if gap == " " and said.endswith(("。", "？")) else gap) + words
            text = rest[end:]
        return said + text

    def phrase(self, text: str) -> str | None:
        """None unless all of it is recognised. A single word is taken for a name."""
        if " " not in text:
            return text
        if len(text) > LONGEST_PHRASE or self._depth == DEEPEST or not self._spend():
            return None
        self._depth += 1
        # In “2 from a and 3 from b” the list binds more loosely than its items, and in “2 from a or b” more tightly.
        words = (
            self.first(text, lambda template: template.has_joiner)
            or self._list(text, self._known, _AND)
            or self._known(text)
            or self._list(text, lambda part: self._known(part) if " " in part else part)
        )
        self._depth -= 1
        return words

    def first(self, text: str, is_wanted: Callable[[Template], bool]) -> str | None:
        return next(filter(None, (self._read(each, text) for each in self._templates if is_wanted(each))), None)

    def _inner_sentences(self, text: str) -> str:
        if self._depth == DEEPEST:
            return text
        self._depth += 1
        words = self.sentences(text)
        self._depth -= 1
        return words

    def _known(self, text: str) -> str | None:
        if " " not in text:
            return None
        return self.first(text, lambda template: template.is_suffix) or self.first(
            text, lambda each: not each.is_suffix
        )

    def _sentence(self, text: str, ends: list[int]) -> tuple[str, int] | None:
        for template in self._templates:
            if template.is_sentence and text.startswith(template.literals[0]):
                for end in [len(text)] if template.is_open else ends:
                    if words := self._read(template, text[:end]):
                        return words, end
        return None

    def _read(self, template: Template, text: str) -> str | None:
        for values in template.readings(text, self._spend):
            words = list[str]()
            for index in reversed(range(len(values))):  # the last is the quickest to rule a reading out
                if (value := self._value(template, index, values[index])) is None:
                    break
                words.insert(0, value)
            else:
                return template.filled(words)
        return None

    def _value(self, template: Template, index: int, value: str) -> str | None:
        field = template.fields[index]
        if not field.is_own:
            return value
        if field.name == "how":  # only a space parts it from the field before, so it must be known word for word
            is_known = set(_BETWEEN.split(value)) <= set(AUTH_METHOD_WORDS.values())
            return (self._book.fixed.get(value) or self._list(value, self._book.fixed.get)) if is_known else None
        if field.name in ("state", "fate", "role", "action") and value in self._book.fixed:
            return self._book.fixed[value]
        if field.name == "summary":  # most are the policy's own words
            return self.first(value, lambda each: each.is_headline) or value
        if field.name in ("cause", "message", "why"):  # a library or an agent may have written it
            return "\n".join(self.phrase(line) or self._inner_sentences(line) for line in value.split("\n"))
        return self.phrase(value)

    def _list(self, text: str, read: Callable[[str], str | None], between: re.Pattern[str] = _BETWEEN) -> str | None:
        parts, joiners, items = between.split(text), between.findall(text), []
        if not joiners or any("," not in joiner for joiner in joiners[:-1]):
            return None
        for part in parts:
            if not (item := read(part)):
                return None
            items.append(item)
        return self._book.series(items, len(items), joiners[-1].strip(", ") or "and")

    def _spend(self) -> bool:
        self._steps -= 1
        return self._steps > 0
