"""Rejecting a halted agent's open gates together. Each is a decision of its own, between which others get a turn."""

import contextlib
import time
from collections import Counter
from typing import NamedTuple

from django.core.exceptions import PermissionDenied
from django.db.models import Max
from django.utils import timezone

from accounts.models import Role, User
from approvals.queries.inbox import Inbox
from ledger.english import english
from plans.errors import Conflict, Unusable
from plans.models import Decision, Gate
from plans.models.in_force import in_force
from plans.queries.halts import halts_of
from plans.runtime.actions.decide import decide

ROUND_SECONDS = 5  # one request then starts on no further gate

WHY_LEFT = {
    "in_doubt": english("A call in doubt: rejecting would say that it did not happen, so a person must find out."),
    "unapproved": english("A call that was made without approval, which a person must look into."),
    "not_yours": english("You may not decide it, or have already approved it."),
    "newer": english("It opened after you began, perhaps to ask about undoing an effect."),
}


class Survey(NamedTuple):
    """An agent's open gates, as one person finds them."""

    through: int  # the newest gate that is meant
    to_reject: list[int]
    left: Counter[str]  # by the keys of `WHY_LEFT`

    @property
    def reasons(self) -> list[dict[str, object]]:
        return [
            {"code": code, "count": self.left[code], "why": why} for code, why in WHY_LEFT.items() if self.left[code]
        ]


def survey(person: User, agent: User, through: int | None = None) -> Survey:
    gates = Gate.objects.visible_to(person).open().filter(plan__owner=agent)
    if through is None:
        through = gates.aggregate(newest=Max("pk", default=0))["newest"]
    theirs = set(Inbox(person, in_force().policy, timezone.now(), gates).waiting())
    found = Survey(through, [], Counter())
    for pk, kind in gates.order_by("pk").values_list("pk", "kind"):
        if kind in Gate.ABOUT_THE_PAST:
            found.left[kind] += 1
        elif pk > through:
            found.left["newer"] += 1
        elif pk not in theirs:
            found.left["not_yours"] += 1
        else:
            found.to_reject.append(pk)
    return found


def reject_all(person: User, agent: User, comment: str, through: int | None = None) -> tuple[int, Survey]:
    """One round: how many were rejected, and what is open after it."""
    person.require(english("decide"), Role.REVIEWER)
    if not comment.strip():
        raise Unusable("comment_required", english("Say why, in a comment. The planner reads it."))
    halts = halts_of(agent)
    if not halts.exists():
        raise Conflict(
            "not_halted",
            english("{agent} is not halted, so its gates are decided one by one.").format(agent=agent.name),
        )
    before, rejected, ends = survey(person, agent, through), 0, time.monotonic() + ROUND_SECONDS
    gates = Gate.objects.visible_to(person).open().only("plan", "digest")
    for pk in before.to_reject:
        # It may have closed since, with another gate of its plan, or have come to need other people.
        if gate := gates.filter(pk=pk).first():
            with contextlib.suppress(Conflict, PermissionDenied):
                decide(gate, person, Decision.Choice.REJECT, gate.digest, comment)
                rejected += 1
        if time.monotonic() > ends or not halts.exists():
            break
    return rejected, survey(person, agent, before.through)
