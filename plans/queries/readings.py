"""Answering a lookup from what a plan has read, where Plangate cannot call the lookup's tool itself."""

from datetime import datetime
from typing import Any, NamedTuple

from django.utils import timezone

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import references, values
from plans.core.base.values import Key
from plans.core.evaluation import binding
from plans.core.plan.document import Call
from plans.core.policy.document import Policy
from plans.models import Artifact, Attempt
from plans.queries.changes_since import calls_since, has_gap_since
from plans.queries.sources import results_of
from plans.storage.vault import StoredVault, unmasked

# How many of the agent's calls before a read are looked at, for one that was still being made during it.
_OVERLAPPING = 1000


class ReadFirst(Exception):
    """Its words tell the model which call to make."""


class Reading(NamedTuple):
    data: Any
    step_id: str
    call: str  # in words
    about: frozenset[Key]  # the values that the lookup takes from the call
    attempt: Attempt
    checked_through: int  # no attempt up to this one has changed it


def reading_for(policy: Policy, plan_pk: int, lookup: Call, args: dict[str, Any], until: datetime) -> Reading:
    """The plan's newest result of the lookup's call, for a call with these real `args`. Never call it under a lock.

    Raises ReadFirst, or BadReference if the call lacks an argument that the lookup takes.
    """
    tool, vault = policy.tool(lookup.tool), StoredVault("", plan_pk)
    written = filled_args(lookup, args)
    call, wanted = (
        english("{tool} with {args}").format(tool=lookup.tool, args=canonical(vault.remasked(written))[:500]),
        binding.with_defaults(tool, written),
    )
    results = results_of(plan_pk, until).filter(attempt__tool=lookup.tool).values_list("pk", "attempt__preview")
    pk = next(
        (pk for pk, made in results if _is_same(binding.with_defaults(tool, vault.unmasked(made["args"])), wanted)), 0
    )
    if not (artifact := Artifact.objects.select_related("attempt").filter(pk=pk).first()):
        raise ReadFirst(
            english("Call {call} first, and then make this call again. The policy needs that result.").format(call=call)
        )
    if isinstance(artifact.output, dict) and artifact.output.keys() == {"sha256"} and not tool.keep_output:
        raise ReadFirst(
            english(
                "The policy needs the result of {call}, but keeps only its hash. Calling it again will "
                "not help. Tell the user that an admin must give {tool} `keep_output`."
            ).format(call=call, tool=lookup.tool)
        )
    data, read = values.as_data(artifact.output), artifact.attempt
    earlier = Attempt.objects.filter(agent=read.agent_id, pk__lt=read.pk).order_by("-pk").values_list("pk", flat=True)
    too_early = earlier[_OVERLAPPING:].first() or 0
    reading = Reading(data, artifact.step_id, call, _taken(lookup, args), read, too_early)
    last = Attempt.objects.filter(agent=read.agent_id).order_by("-pk").values_list("pk", flat=True).first()
    require_fresh(reading, until)
    return reading._replace(checked_through=last or 0)


def require_fresh(reading: Reading, until: datetime | None = None) -> None:
    """Raises ReadFirst if a call with effects on that thing has been made since the read began, or may have been."""
    for call in calls_since(reading.attempt, reading.checked_through, until):
        if not reading.about or reading.about & _keys(unmasked(call.plan_pk, call.preview["args"])):
            raise _stale(reading, is_running=call.ended_at is None)
    if has_gap_since(reading.attempt, until):
        raise _stale(reading)


def _stale(reading: Reading, *, is_running: bool = False) -> ReadFirst:
    when = (" " + english("once that call has ended")) if is_running else ""
    return ReadFirst(
        english(
            "Another call may have changed what was read. Call {call} again{when}, and then make this call again."
        ).format(call=reading.call, when=when)
    )


def require_still_fresh(policy: Policy, plan_pk: int, preview: dict[str, Any]) -> None:
    """For a call that is about to start, and may have waited since its readings were frozen. Raises ReadFirst."""
    vault, lookups = StoredVault("", plan_pk), policy.tool(preview["tool"]).context
    args = vault.unmasked(preview["args"])
    for key, step_id in preview["read_from"].items():
        results = results_of(plan_pk, timezone.now()).filter(step_id=step_id).select_related("attempt")
        # A replan may have run the step again.
        same = (each for each in results if _is_same(values.as_data(each.output), preview["context"][key]))
        call = english("{tool} with {args}").format(
            tool=lookups[key].tool, args=canonical(vault.remasked(filled_args(lookups[key], args)))[:500]
        )
        if (result := next(same, None) or results.last()) is None:
            raise ReadFirst(
                english("Call {call} first, and then make this call again. The policy needs that result.").format(
                    call=call
                )
            )
        require_fresh(Reading(None, step_id, call, _taken(lookups[key], args), result.attempt, result.attempt_id))


def _taken(lookup: Call, args: dict[str, Any]) -> frozenset[Key]:
    return _keys([references.follow(ref, args, ref.path) for _, ref, _ in references.find(lookup.args, ("args",))])


def filled_args(lookup: Call, args: dict[str, Any]) -> dict[str, Any]:
    """The lookup's arguments, for a call with these. Raises BadReference."""
    return dict(references.substitute(lookup.args, ("args",), lambda ref: references.follow(ref, args, ref.path)))


def _is_same(one: Any, other: Any) -> bool:
    return canonical(binding.by_value(one)) == canonical(binding.by_value(other))


def _keys(data: Any) -> frozenset[Key]:
    return frozenset(key for _, value in values.leaves(data) if (key := values.key_of(value)) is not None)
