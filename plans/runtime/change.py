"""One change to one plan: its lock, its clock, its rows and its buffered events."""

from collections.abc import Collection, Iterable
from functools import cache, cached_property
from typing import Any, TypeVar, cast

from django.db.models import Model, Q
from django.utils import timezone

from accounts.models import User
from ledger.append import RUNTIME, Entry
from ledger.db import rows
from ledger.types import EventType
from plans import progress
from plans.core.document import StepSpec
from plans.core.graph import Graph
from plans.core.rules import Constraint
from plans.graphs import graph_of
from plans.models import Artifact, Attempt, Plan, Step
from plans.policies import InForce

M = TypeVar("M", bound=Model)


class Change:
    """Rows are written at once, and each is one object here, so no function sees a stale copy."""

    def __init__(self, plan: Plan, actor: User | None, in_force: InForce) -> None:
        self.plan = plan
        self.actor = actor
        self.in_force = in_force
        self.policy = in_force.policy
        # Read once, under the lock, so that an expiry and a decision cannot both win.
        self.now = timezone.now()
        self.entries: list[Entry] = []
        self._rows: dict[tuple[type[Model], Any], Model] = {}
        self._steps: dict[str, Step] = {}
        self._blocked: set[str] | None = None
        self._graph_of = cache(graph_of)  # asked for many times, and the shared cache takes a lock

        # What `advance` has yet to follow up
        self.ended: list[Step] = []
        self.to_consider: dict[int, Step] = {}
        self.calls_to_examine: set[str] = set()
        self.holds_changed = False
        self.may_block = False

        # Who must hear of it after commit
        self.wakes_workers = False
        self.wakes_agent = False
        self.frees_slots = False
        self.lookups: list[int] = []

    @property
    def graph(self) -> Graph:
        assert self.plan.active_id
        return self._graph_of(self.plan.active_id)

    @cached_property
    def added_constraints(self) -> list[Constraint]:
        return progress.added_constraints(self.plan)

    @property
    def constraints(self) -> list[Constraint]:
        return [*self.graph.document.constraints, *self.added_constraints]

    def spec(self, step: Step) -> StepSpec:
        return progress.spec_of(self.plan, step)

    def get(self, model: type[M], pk: Any) -> M:
        return cast(M, self._rows.get((model, pk))) or self.track(rows.get(model, pk))

    def rows(self, found: Iterable[M]) -> list[M]:
        return [self.track(row) for row in found]

    def track(self, row: M) -> M:
        row = cast(M, self._rows.setdefault((type(row), row.pk), row))
        if isinstance(row, Step) and row.until is None and row.undoes_id is None:
            self._steps[row.step_id] = row
        return row

    def steps(self, ids: Iterable[str]) -> dict[str, Step]:
        """The active version's rows for these ids."""
        ids = list(ids)
        if absent := [id for id in ids if id not in self._steps or self._steps[id].until is not None]:
            self.current_steps(absent)
        return {id: step for id in ids if (step := self._steps.get(id)) and step.until is None}

    def current_steps(self, ids: Collection[str], which: Q | None = None) -> list[Step]:
        """Read the rows for these ids that no version has dropped."""
        return self.rows(rows.select(Step, Q(plan=self.plan.pk, step_id__in=ids, until=None) & (which or Q())))

    def artifacts(self, ids: Iterable[str]) -> dict[str, Artifact]:
        """What these steps have given for others to see."""
        pks = {id: step.artifact_id for id, step in self.steps(ids).items() if step.artifact_id}
        return {id: self.get(Artifact, pk) for id, pk in pks.items()}

    def outputs(self, ids: Iterable[str]) -> dict[str, Any]:
        return {id: artifact.output for id, artifact in self.artifacts(ids).items()}

    @property
    def blocked(self) -> set[str]:
        if self._blocked is None:
            lost = self.plan.steps.filter(state=Step.State.FAILED).current().exists()
            states = progress.states(self.plan) if lost else {}
            self._blocked = {id for id, state in states.items() if state == "blocked"}
        return self._blocked

    @property
    def has_seen_work(self) -> bool:
        """Whether one of the steps that this change has read is bound and free to go on."""
        return any(step.state in Step.UNCLAIMED and not step.held for step in self._steps.values())

    def note_possible_blocks(self) -> None:
        self._blocked, self.may_block = None, True

    def update(self, row: Model, **fields: Any) -> None:
        changed = {name: value for name, value in fields.items() if _differs(getattr(row, name), value)}
        for name, value in changed.items():
            setattr(row, name, value)
        if changed:
            rows.save(row, changed)

    def move(self, step: Step, state: Step.State, why: dict[str, Any] | None = None, **fields: Any) -> None:
        """Put a step in a state, and note what must follow."""
        moved = step.state != state
        ends = {"ended_at": self.now} if state in Step.ENDED else {}
        self.update(step, **{"state": state, "due_at": None, "looking_up": False, **ends, **fields})
        if not moved:
            return
        undoes = {"undoes": step.undoes_id} if step.undoes_id else {}  # two undo steps can share an id
        self.record(cast(EventType, f"step.{state}"), step, **{**(why or {}), **undoes})
        if ends and step.undoes_id is None:
            self.ended.append(step)
        elif state == Step.State.PENDING and not step.looking_up:
            self.consider(step)
        elif state == Step.State.READY:
            self.wakes_workers |= step.by_worker
            self.wakes_agent |= not step.by_worker

    def consider(self, *steps: Step) -> None:
        """Have `advance` see whether these steps can be bound."""
        self.to_consider.update((step.pk, step) for step in steps)

    def wake_claimers(self) -> None:
        """Ready steps that had to wait may now be able to start."""
        self.wakes_workers = self.wakes_agent = True

    def record(
        self,
        type: EventType,
        about: Step | Attempt | None = None,
        /,
        *,
        asked: bool = False,
        version: int | None = None,
        **data: Any,
    ) -> None:
        """Buffer an event. Its actor is the user if they `asked` for just this, and otherwise the runtime."""
        actor = self.actor.name if asked and self.actor else RUNTIME
        if isinstance(about, Attempt):
            self.entries.append(Entry(type, actor, data, about.version, about.step_name, about.number))
        else:
            self.entries.append(
                Entry(type, actor, data, version or self.plan.version, about.step_id if about else None)
            )


def _differs(old: Any, new: Any) -> bool:
    # Python holds {"n": 1} and {"n": 1.0} to be equal, and a digest does not.
    return old is not new and (old != new or (isinstance(new, dict) and bool(new)))
