"""Where the values of a call appeared before: in the user's messages, and in the plan's results.

This reads all that a plan has stored, so it is never called under a lock.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from plans.core.base import values
from plans.core.base.caches import purgeable_cache
from plans.core.base.values import Key, Sought
from plans.core.cel.provenance import USER
from plans.core.plan.document import DELEGATE, THINK
from plans.core.policy.built_in import REVIEW
from plans.models import Artifact, Attempt, Call, Gate, Message, Plan, Step

MOST_VALUES, MOST_SOURCES, MOST_IN_ONE_RESULT = 500, 10, 3
LINKED_CALLS = 100
_BATCH = 50
# The results of these are an agent's own words.
_NO_SOURCES = ("", THINK, DELEGATE, REVIEW)
# Each waiting agent's gate is read once a minute, so there is room for thousands, unless their values are long.
_CACHED_BYTES = 10_000_000


class Source(NamedTuple):
    """A message, or a place in a result."""

    row: int
    message: str | None = None
    step_id: str = ""
    tool: str = ""
    path: str = ""

    def as_json(self) -> dict[str, str]:
        return {"step_id": self.step_id, "path": self.path} if self.message is None else {"message": self.message}


def sources_at(gate: Gate) -> dict[str, list[Source]]:
    """For the pointer of each value in the gate's call: the messages, and then the results, the newest first."""
    if gate.kind not in Gate.WITH_A_CALL:
        return {}
    keys = _keys(gate.preview["args"])
    sought = frozenset(key for key in keys.values() if key is not None)
    said = _said(gate.plan_id, sought, gate.closed_at, gate.plan.message_count) if gate.plan.message_count else {}
    read = _read(gate.plan_id, sought, gate.opened_at)
    return {pointer: [*said.get(key, ()), *read.get(key, ())] for pointer, key in keys.items()}


def origins_of(plan_pk: int, args: dict[str, Any], until: datetime) -> dict[str, list[str]]:
    """What `comes_from` reads: for the pointer of each value, `user` and the tools in whose results it appeared."""
    keys = _keys(args)
    sought = [Sought(key) for key in set(keys.values()) if key is not None]
    found: dict[Key | None, set[str]] = {key: set() for key in keys.values()}
    for key, _ in _in_messages(plan_pk, sought, until, lambda key: bool(found[key])):
        found[key].add(USER)
    results = results_of(plan_pk, until).exclude(attempt__tool=USER)
    for key, source in _in_results(results, sought, lambda key, tool: tool in found[key]):
        found[key].add(source.tool)
    return {pointer: sorted(found[key]) for pointer, key in keys.items()}


def source_links(plan: Plan) -> list[tuple[str, str]]:
    """Among a run's latest calls: each earlier one in whose result a value of a later one last appeared."""
    calls = plan.steps.current().filter(is_call=True, preview__isnull=False).order_by("-since")[:LINKED_CALLS]
    last_result = plan.artifacts.order_by("pk").values_list("pk", flat=True).last()
    return (
        _links(plan.pk, plan.created_at, tuple(calls.values_list("pk", flat=True)), last_result) if last_result else []
    )


@purgeable_cache(32)
def _links(plan_pk: int, _made: datetime, step_pks: tuple[int, ...], last_result: int) -> list[tuple[str, str]]:
    calls: list[tuple[str, Any]] = list(
        Step.objects.filter(pk__in=step_pks).order_by("since").values_list("step_id", "preview")
    )
    places = {id: place for place, (id, _) in enumerate(calls)}
    # A short value is everywhere by chance.
    keys = {id: [key for key in _keys(call["args"]).values() if key and len(str(key)) > 2][:20] for id, call in calls}
    sought = [Sought(key) for key in {key for each in keys.values() for key in each}]
    results = results_of(plan_pk, timezone.now()).filter(attempt__step__in=step_pks, pk__lte=last_result)
    found: defaultdict[Key, list[str]] = defaultdict(list)
    for key, source in _in_results(results, sought, lambda *_: False):
        found[key].append(source.step_id)
    nearest = (
        (next((other for other in found[key] if places[other] < places[id]), ""), id) for id in keys for key in keys[id]
    )
    return [link for link in dict.fromkeys(nearest) if link[0]]


def results_of(plan_pk: int, until: datetime) -> QuerySet[Artifact]:
    """Those that count as read: of calls that succeeded, and that Plangate let through or would have."""
    without_leave = Call.objects.filter(step=OuterRef("attempt__step"), made_unasked=Call.Unasked.UNAPPROVED)
    found = Artifact.objects.filter(plan=plan_pk, created_at__lte=until, attempt__state=Attempt.State.SUCCEEDED)
    return found.filter(~Exists(without_leave)).exclude(attempt__tool__in=_NO_SOURCES).order_by("-pk")


def _keys(args: dict[str, Any]) -> dict[str, Key | None]:
    return {pointer: values.key_of(value) for pointer, value in islice(values.leaves(args), MOST_VALUES)}


def _bytes_of(found: dict[Key | None, list[Source]]) -> int:
    return 1000 + sum(300 + len(str(key)) for key in found)


@purgeable_cache(_CACHED_BYTES, _bytes_of)
def _said(plan_pk: int, keys: frozenset[Key], until: datetime | None, _count: int) -> dict[Key | None, list[Source]]:
    found: dict[Key | None, list[Source]] = {key: [] for key in keys}
    for key, source in _in_messages(plan_pk, [*map(Sought, keys)], until, lambda key: len(found[key]) >= MOST_SOURCES):
        found[key].append(source)
    return found


@purgeable_cache(_CACHED_BYTES, _bytes_of)
def _read(plan_pk: int, keys: frozenset[Key], until: datetime) -> dict[Key | None, list[Source]]:
    """No result can join those from before a gate opened, so this is worked out once."""
    found: dict[Key | None, list[Source]] = {key: [] for key in keys}
    results, sought = results_of(plan_pk, until), [*map(Sought, keys)]
    for key, source in _in_results(results, sought, lambda key, _: len(found[key]) >= MOST_SOURCES):
        found[key].append(source)
    return found


def _in_messages(
    plan_pk: int, sought: list[Sought], until: datetime | None, has_enough: Callable[[Key], bool]
) -> Iterator[tuple[Key, Source]]:
    said = Message.objects.filter(plan=plan_pk, role=Message.Role.USER).order_by("-number")
    said = said.filter(created_at__lte=until) if until else said
    for pk, id, text in said.values_list("pk", "message_id", "text") if sought else ():
        yield from ((each.key, Source(pk, id)) for each in sought if not has_enough(each.key) and each.is_in(text))


def _in_results(
    results: QuerySet[Artifact], sought: list[Sought], has_enough: Callable[[Key, str], bool]
) -> Iterator[tuple[Key, Source]]:
    """Only a result whose stored text may hold a value is parsed."""
    listed = list(results.values_list("pk", "step_id", "attempt__tool", "attempt")) if sought else []
    for start in range(0, len(listed), _BATCH):
        batch = [row for row in listed[start : start + _BATCH] if not all(has_enough(s.key, row[2]) for s in sought)]
        stored = Artifact.objects.filter(pk__in=[row[0] for row in batch])
        texts = dict(stored.values_list("pk", Cast("output", TextField())))
        for pk, step_id, tool, attempt_pk in batch:
            text = texts.get(pk) or ""
            if not (likely := [each for each in sought if not has_enough(each.key, tool) and each.may_be_in(text)]):
                continue
            data = values.as_data(json.loads(text))
            paths = {each: list(islice(values.places_in(data, each), MOST_IN_ONE_RESULT)) for each in likely}
            if not any(paths.values()):
                continue
            for preview in Attempt.objects.filter(pk=attempt_pk).values_list("preview", flat=True):
                for each in (each for each in likely if not each.is_echoed_by(preview["args"])):
                    yield from ((each.key, Source(pk, None, step_id, tool, path)) for path in paths[each])
