"""Suggested terms as one sentence."""

import re
from collections.abc import Callable, Sequence

from django.utils.translation import gettext, ngettext, pgettext

from ledger.canonical import canonical
from plans import wording
from plans.core.analysis.suggestions import tables
from plans.core.base import formatting, paths
from plans.core.evaluation.allowance_terms import Terms
from plans.core.evaluation.bounds import Bound

Quote = Callable[[str], str]

_HOME = re.compile(r"^/(?:home|Users)/[^/]+(?=/)")


def sentence(suggested: Sequence[Terms], code: Quote = "`{}`".format, plain: Quote = str) -> str:
    """Whatever comes from the call goes through `code` or, if it is a place, through `plain`."""
    grouped: dict[tuple[str, bool, float], list[str]] = {}
    for terms in suggested:
        what, project = _what(terms, code, plain)
        grouped.setdefault((project, terms.standing, terms.expires), []).append(what)
    clauses = (_clause([*dict.fromkeys(things)], *limits) for limits, things in grouped.items())
    return gettext("Approve, and allow {what}").format(what=pgettext("between grants", ", and ").join(clauses))


def _clause(things: list[str], project: str, is_standing: bool, seconds: float) -> str:
    if project and is_standing:
        words = gettext("{what} in {project} for {duration}")
    elif project:
        words = gettext("{what} in {project} for {duration} of this run")
    else:
        words = gettext("{what} for {duration}") if is_standing else gettext("{what} for {duration} of this run")
    return words.format(what=wording.series(things, len(things)), project=project, duration=_time(seconds))


def _what(terms: Terms, code: Quote, plain: Quote) -> tuple[str, str]:
    """What is allowed, and the project that it is limited to."""
    bounded = {name: bound for name, bound in terms.args.items() if not bound.any}
    project = plain(_short(terms.project)) if terms.project else ""
    match list(bounded.values()):
        case [Bound(commands=[run])]:
            return code(run), project
        case [Bound(reads_under=str(folder))]:
            return gettext("reads under {folder}").format(folder=plain(_short(folder))), ""
        case [Bound(under=str(folder))] if "://" in folder:
            return gettext("pages of {site}").format(site=plain(folder.partition("://")[2].rstrip("/"))), ""
        case [Bound(under=str(folder))]:
            is_edit = terms.tool in (*tables.EDITORS, paths.PATCH_TOOL)
            words = gettext("edits under {folder}") if is_edit else gettext("reads under {folder}")
            return words.format(folder=plain(_short(folder))), ""
        case [Bound(equals=str(line))] if "command" in bounded:
            return gettext("exactly {command}").format(command=code(line)), project
    values = [_values(code(name), bound, code) for name, bound in bounded.items()]
    words = gettext("{count:,} calls to {tool} with {values}") if values else gettext("{count:,} calls to {tool}")
    calls = words.format(count=terms.max_calls, tool=code(terms.tool), values=wording.series(values, len(values)))
    return calls, project


def _values(name: str, bound: Bound, code: Quote) -> str:
    if bound.kind == "range" and bound.min != bound.max:
        return gettext("{name} from {min} to {max}").format(
            name=name, min=canonical(bound.min), max=canonical(bound.max)
        )
    value = code(canonical(bound.min if bound.kind == "range" else bound.choices[0]))
    return gettext("{name} equal to {value}").format(name=name, value=value)


def _short(folder: str) -> str:
    return _HOME.sub("~", folder)


def _time(seconds: float) -> str:
    """Exactly, which `formatting.duration` is not."""
    size = next((each for each in (86400, 3600, 60) if not seconds % each), 1)
    count = 1 if seconds == size else 2  # which chooses the form, also for a fraction
    words = {
        86400: ngettext("{number} day", "{number} days", count),
        3600: ngettext("{number} hour", "{number} hours", count),
        60: ngettext("{number} minute", "{number} minutes", count),
        1: ngettext("{number} second", "{number} seconds", count),
    }
    return words[size].format(number=formatting.number(seconds / size))
