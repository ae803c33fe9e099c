"""What a command's arguments make it do, by the table of programs. In doubt, a word is a path, and an option writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from plans.core.base.shell import globs
from plans.core.base.shell.programs import Program
from plans.core.base.shell.syntax import Word


@dataclass
class Use:
    only_reads: bool
    searches_hidden: bool
    paths: list[Word] = field(default_factory=list)  # the words that may be one, or hold one


def use_of(program: Program, written: Sequence[Word]) -> Use:
    words = [each for word in written for each in _expanded(word)]
    # An option counts wherever it stands, even as another's value.
    options = [word.text for word in words if _is_option(word)]
    use = Use(program.only_reads and not _has(options, program.writes), _has(options, program.hidden))
    flags, texts, filters = (program.flags or "").split(), program.texts.split(), program.globs.split()
    operands, rest = list[Word](), iter(words)
    may_be_value = is_past_options = False
    for word in rest:
        name, has_value, value = word.text.partition("=")
        is_option = _is_option(word) and not is_past_options
        if is_option and name in (*texts, *filters) and not (may_be_value or (word.expands and not has_value)):
            given = word._replace(text=value) if has_value else next(rest, Word("", "", False))
            if name in filters:
                use.searches_hidden |= globs.takes_hidden(given.text)
                use.paths += [given._replace(text=each, expands=True) for each in globs.listed(given.text)]
            elif given.expands:
                use.paths.append(given)
            continue
        may_be_value = is_option and not has_value and word.text not in (*flags, *_BARE_FLAGS)
        is_past_options |= word.text == "--"
        if is_option:
            use.only_reads &= program.flags is None or word.text in flags
            use.searches_hidden |= _has([word.text], program.globs)  # whose value was not told apart
            use.paths += [] if word.text[:2] in texts and len(word.text) == 3 and not word.expands else [word]
        else:
            operands.append(word)
    # Braces that were too many to expand can hold any option.
    use.only_reads &= not any(word.expands and "{" in word.text and "," in word.text for word in words)
    use.only_reads &= not _may_hide_options(program, words) and not _are_too_many(program, operands)
    if program.script and operands and not _has(options, program.script_options):
        use.only_reads &= bool(re.fullmatch(program.script, operands[0].text))
        operands = operands if operands[0].expands else operands[1:]
    use.paths += operands
    return use


# In every program that has `texts` or `globs`, these take no value.
_BARE_FLAGS = ("-a", "-i", "-l", "-n", "-v", "-not", "--files", "--no-ff", "--oneline")


def _expanded(word: Word) -> list[Word]:
    return [word._replace(text=text) for text in globs.alternatives(word.text)] if word.expands else [word]


def _is_option(word: Word) -> bool:
    return word.text.startswith("-") and word.text != "-"


def _has(options: Sequence[str], wanted: str) -> bool:
    return any(_is(option, each) for each in wanted.split() for option in options)


def _is(option: str, wanted: str) -> bool:
    name = option.partition("=")[0]
    if wanted.startswith("--"):
        return len(name) > 2 and (wanted.startswith(name) or (wanted.endswith("*") and name.startswith(wanted[:-1])))
    return name == wanted or (len(wanted) == 2 and not option.startswith("--") and wanted[1] in option)


def _may_hide_options(program: Program, words: Sequence[Word]) -> bool:
    """A pattern can match a file that is named like an option, and `--` can be another option's value."""
    if not (program.writes or program.flags is not None):
        return False
    for before, word in zip([None, *words], words, strict=False):
        if word.text == "--" and program.writes.startswith("--") and not (before and _is_option(before)):
            return False
        if word.expands and re.match(r"[*?\[{]|-[^=]*[*?\[{]", word.text):
            return True
    return False


def _are_too_many(program: Program, operands: Sequence[Word]) -> bool:
    if program.most_operands is None:
        return False
    return len(operands) > program.most_operands or any(globs.has_wildcards(w.text) for w in operands if w.expands)
