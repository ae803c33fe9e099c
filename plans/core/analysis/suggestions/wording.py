"""Suggested terms as one sentence."""

import re
from collections.abc import Callable, Sequence

from ledger.canonical import canonical
from plans.core.analysis.suggestions import tables
from plans.core.base import formatting, paths
from plans.core.evaluation.allowance_terms import Terms
from plans.core.evaluation.bounds import Bound

Quote = Callable[[str], str]

_HOME = re.compile(r"^/(?:home|Users)/[^/]+(?=/)")
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def sentence(suggested: Sequence[Terms], code: Quote = "`{}`".format, plain: Quote = str) -> str:
    """Whatever comes from the call goes through `code` or, if it is a place, through `plain`."""
    clauses: dict[str, list[str]] = {}
    for terms in suggested:
        what, where = _what(terms, code, plain)
        time = f"for {_time(terms.expires)}" if terms.standing else f"for {_time(terms.expires)} of this run"
        clauses.setdefault(f"{where} {time}".strip(), []).append(what)
    said = (f"{formatting.series([*dict.fromkeys(things)], len(things))} {limit}" for limit, things in clauses.items())
    return f"Approve, and allow {', and '.join(said)}"


def _what(terms: Terms, code: Quote, plain: Quote) -> tuple[str, str]:
    bounded = {name: bound for name, bound in terms.args.items() if not bound.any}
    where = f"in {plain(_short(terms.project))}" if terms.project else ""
    match list(bounded.values()):
        case [Bound(commands=[run])]:
            return code(run), where
        case [Bound(reads_under=str(folder))]:
            return f"reads under {plain(_short(folder))}", ""
        case [Bound(under=str(folder))] if "://" in folder:
            return f"pages of {plain(folder.partition('://')[2].rstrip('/'))}", ""
        case [Bound(under=str(folder))]:
            is_edit = terms.tool in (*tables.EDITORS, paths.PATCH_TOOL)
            return f"{'edits' if is_edit else 'reads'} under {plain(_short(folder))}", ""
        case [Bound(equals=str(line))] if "command" in bounded:
            return f"exactly {code(line)}", where
    values = [f"{code(name)} {_values(bound, code)}" for name, bound in bounded.items()]
    calls = f"{terms.max_calls:,} calls to {code(terms.tool)}"
    return (f"{calls} with {formatting.series(values, len(values))}" if values else calls), where


def _values(bound: Bound, code: Quote) -> str:
    if bound.kind == "range" and bound.min != bound.max:
        return f"from {canonical(bound.min)} to {canonical(bound.max)}"
    return f"equal to {code(canonical(bound.min if bound.kind == 'range' else bound.choices[0]))}"


def _short(folder: str) -> str:
    return _HOME.sub("~", folder)


def _time(seconds: float) -> str:
    """Exactly, which `formatting.duration` is not."""
    unit, size = next((each for each in _UNITS if not seconds % each[1]), ("second", 1))
    return f"{formatting.number(seconds / size)} {unit}{'' if seconds == size else 's'}"
