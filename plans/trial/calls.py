"""The calls to judge, read in batches and oldest first: those that were made, then those that were only asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Min, Q, QuerySet

from ledger.models import LongText
from plans.core.evaluation.binding import call_hash
from plans.core.evaluation.request import CallKinds
from plans.models import Attempt, Step
from plans.trial.contracts import Contract, Contracts

BATCH, BATCH_CHARACTERS = 500, 4_000_000


@dataclass(slots=True)
class PastCall:
    preview: dict[str, Any]
    hash: str
    at: datetime
    tree: int
    contract: Contract
    flags: list[str]  # as its gate had them
    kinds: CallKinds
    is_judged: bool  # if not, it only adds to totals: it is too old, or a retry
    counts: bool  # toward totals
    is_made: bool
    is_waiting: bool
    plan_pk: int
    allowance: int | None  # the gate of the one that covers it
    step_pk: int


class PastCalls:
    """`lead_in` is how far before `since` a rule's window can reach."""

    def __init__(self, since: datetime, now: datetime, lead_in: timedelta) -> None:
        self._since, self._now, self._contracts = since, now, Contracts()
        self._seen: set[tuple[int, str]] = set()
        start = since - lead_in
        self._made = Attempt.objects.filter(
            Q(plan__moved_at__gte=start) | Q(plan__ended_at=None) | Q(plan__root__moved_at__gte=start)
        )
        unmade = Q(attempts=0) | Q(alternative=True)
        asked = (unmade & (Q(ended_at=None) | Q(ended_at__gte=since))) | Q(state__in=Step.UNCLAIMED)
        self._asked = Step.objects.filter(asked, preview__isnull=False)
        self._spans = [rows.aggregate(first=Min("pk"), count=Count("pk")) for rows in (self._made, self._asked)]
        self.count: int = sum(span["count"] for span in self._spans)

    def batches(self) -> Iterator[list[PastCall]]:
        made = ("step", "started_at", "outcome", "step__is_call", "step__undoes", "step__edits", "step__until")
        for rows in self._read(self._made, self._spans[0]["first"], made):
            yield [self._of_attempt(*row) for row in rows]
        asked = ("ended_at", "state", "is_call", "undoes", "edits", "until")
        for rows in self._read(self._asked, self._spans[1]["first"], asked):
            yield [self._of_step(*row) for row in rows]

    def _read(self, rows: QuerySet[Any], first: int | None, own: tuple[str, ...]) -> Iterator[list[Any]]:
        """Each batch is a query of its own, so that no snapshot is held while it is judged."""
        shared = ("pk", "plan", "plan__root", "preview", "call", "gate__flags", "allowance__gate")
        while first is not None:
            rest, room, last = rows.filter(pk__gte=first).order_by("pk"), BATCH_CHARACTERS, None
            for last, size in rest.values_list("pk", LongText.objects.whole_length("preview"))[:BATCH]:  # noqa: B007
                if (room := room - size) < 0:
                    break
            if last is None:
                return
            batch = list(rest.filter(pk__lte=last).values_list(*shared, *own))
            self._contracts.read({row[1] for row in batch})
            yield batch
            first = last + 1

    def _of_attempt(self, *row: Any) -> PastCall:
        _, plan, root, preview, hash, flags, allowance, step, at, outcome, is_call, undoes, edits, until = row
        is_judged = at >= self._since and self._is_new(step, hash)
        contract = self._contracts.of(plan, None if is_call or undoes else preview["step_id"], until)
        kinds = CallKinds(is_undo=undoes is not None, is_edited=bool(edits), is_unplanned=is_call)
        states = is_judged, outcome in Attempt.COUNTED, True, False
        return PastCall(preview, hash, at, root or plan, contract, flags or [], kinds, *states, plan, allowance, step)

    def _of_step(self, *row: Any) -> PastCall:
        step, plan, root, preview, hash, flags, allowance, ended_at, state, is_call, undoes, edits, until = row
        hash = hash or call_hash(preview)  # a refused call has none
        is_judged = self._is_new(step, hash)
        contract = self._contracts.of(plan, None if is_call or undoes else preview["step_id"], until)
        kinds = CallKinds(is_undo=undoes is not None, is_edited=bool(edits), is_unplanned=is_call)
        # Calls that wait would be made in turn, so each adds to the totals of the next.
        states = is_judged, is_judged and not ended_at, False, state not in Step.ENDED
        return PastCall(
            preview,
            hash,
            ended_at or self._now,
            root or plan,
            contract,
            flags or [],
            kinds,
            *states,
            plan,
            allowance,
            step,
        )

    def _is_new(self, step: int, hash: str) -> bool:
        is_new = (step, hash) not in self._seen
        self._seen.add((step, hash))
        return is_new
