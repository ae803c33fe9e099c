"""One change to one plan: its lock, its clock, its rows and its buffered events."""

import time
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any, cast
from uuid import UUID

from django.db.models import Q
from django.utils import timezone
from django.utils.functional import cached_property

from accounts.models import User
from ledger.append import RUNTIME, Entry
from ledger.types import EventType
from plans.core.plan.document import StepSpec
from plans.core.plan.graph import Graph
from plans.core.plan.rules import Constraint
from plans.models import Artifact, Attempt, Gate, Step, Version
from plans.queries import progress
from plans.runtime.base import retry
from plans.runtime.base.plan_rows import Locked
from plans.storage.graphs import excerpt_of, graph_of
from plans.storage.vault import StoredVault

LEAST_SLICE = 20  # so that a small plan is never left behind, however slow the machine
_READ_FOR_ONE = 100  # steps whose states are read in the time that it takes to look at one


class Change:
    """Each row is one object here, so no function sees a stale copy. Change a row only through `update`."""

    def __init__(self, locked: Locked, actor: User | None) -> None:
        self.stored, self.plan, self.actor = locked.rows, locked.rows.plan, actor
        self.get, self.rows, self.select = self.stored.get, self.stored.rows, self.stored.select
        self.track, self.add, self.update = self.stored.track, self.stored.add, self.stored.update
        self.steps = self.stored.steps
        self.in_force, self.policy = locked.in_force, locked.in_force.policy
        self.above = locked.above
        self.is_stopped = locked.is_halted or self.above.is_stopped or not self.plan.owner.may_run_plans
        # Read once, under the lock, so that an expiry and a decision cannot both win.
        self.now = timezone.now()
        self.entries: list[Entry] = []
        self._blocked: set[str] | None = None
        self._graphs: dict[UUID, Graph] = {}
        self._excerpts: dict[UUID, Graph] = {}
        self._writers: dict[UUID, tuple[int, int]] = {}
        self._slice_ends, self._slice_size = time.monotonic() + retry.SLICE_SECONDS, 0

        # What `advance` has yet to follow up
        self.ended: list[Step] = []
        self.to_consider: dict[int, Step] = {}
        self.calls_to_evaluate: set[str] = set()
        self.holds_changed = False
        self.may_block = False
        self.is_behind = False  # some of its steps are due to be looked at

        self.just_evaluated: tuple[int, int] | None = None  # a step, and how many events there were then

        # What the other plans of its tree must follow up
        self.concerns_children = False  # or, of a holder, the plans of its agent
        self.new_constraints: list[Constraint] = []
        self.calls_for_tree: set[str] = set()
        self.draws_elsewhere: list[tuple[int, dict[str, Any]]] = []  # a plan, and what was drawn on its allowance

        # Who must hear of it after commit
        self.wakes_workers = False
        self.wakes_agent = False
        self.frees_slots = self.frees_tree = False
        self.lookups: list[int] = []

    @property
    def graph(self) -> Graph:
        version_id = self.plan.active_id
        assert version_id
        if version_id not in self._graphs:  # asked for many times, and the shared cache takes a lock
            self._graphs[version_id] = graph_of(version_id)
        return self._graphs[version_id]

    def excerpt(self, step_id: str | None = None) -> Graph:
        """As much of `graph` as has its heading, its size and this step. A call needs no more of its run."""
        version_id = self.plan.active_id
        assert version_id
        if version_id not in self._excerpts:
            self._excerpts[version_id] = excerpt_of(version_id)
        found = self._excerpts[version_id]
        return found if step_id is None or step_id in found.nodes else self.graph

    @property
    def max_parallel(self) -> int:
        return self.policy.max_parallel(self.excerpt().document)

    @property
    def budget(self) -> Decimal | None:
        return self.above.lineage.budget_for(self.policy, self.excerpt().document)

    def number_and_writer(self, version_id: UUID | None) -> tuple[int, int]:
        """Of a version. Each gate asks, and the row can be megabytes."""
        assert version_id
        if version_id not in self._writers:
            self._writers[version_id] = Version.objects.values_list("number", "writer__pk").get(pk=version_id)
        return self._writers[version_id]

    @cached_property
    def added_constraints(self) -> list[Constraint]:
        return progress.added_constraints(self.plan)

    @property
    def on_behalf_of(self) -> str:
        """A sub-agent acts for the person that the plans above name."""
        plans = (*(link.plan for link in self.above.links), self.plan)
        return next((plan.on_behalf_of for plan in plans if plan.on_behalf_of), "")

    @property
    def deadline(self) -> datetime | None:
        return self.above.lineage.deadline(progress.deadline(self.plan, self.excerpt()))

    @cached_property
    def tree(self) -> list[int]:
        """The plans that share totals and flags with this one, itself among them."""
        return list(self.plan.tree().values_list("pk", flat=True)) if self.plan.is_in_tree else [self.plan.pk]

    @property
    def agent_pks(self) -> list[int]:
        """The plan's agent, after those above it."""
        return [*(link.plan.owner_id for link in self.above.links), self.plan.owner_id]

    @property
    def vault(self) -> StoredVault:
        """What it conceals is stored with the change."""
        return self.stored.vault

    def save_secrets(self) -> None:
        if self.vault.arrived:
            self.vault.save()
            self.plan.has_secrets = True

    @cached_property
    def open_gates_of_agent(self) -> int:
        return Gate.objects.open().filter(plan__owner=self.plan.owner_id).count()

    @property
    def constraints(self) -> list[Constraint]:
        return [*self.excerpt().document.constraints, *self.added_constraints]

    def spec(self, step: Step) -> StepSpec:
        is_current = step.until is None and step.undoes_id is None
        return self.excerpt(step.step_id).specs[step.step_id] if is_current else progress.spec_of(self.plan, step)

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

    def note_possible_blocks(self) -> None:
        self._blocked, self.may_block = None, True

    def has_time(self, steps: int = 0) -> bool:
        """Whether the slice has room for more work, of which this counts as so many steps."""
        self._slice_size += steps
        return self._slice_size <= LEAST_SLICE or time.monotonic() < self._slice_ends

    def note_trigger(self) -> None:
        """Its holds are worked out from every step's state, which in a large plan is a slice's worth of work."""
        self.holds_changed = True
        self._slice_size += self.excerpt().size // _READ_FOR_ONE if self.plan.active_id else 0

    def defer(self, which: Q) -> None:
        """Leave these steps due, to be looked at in this slice or a later one. A claim looks for itself."""
        unstarted = Q(plan=self.plan.pk, state__in=[Step.State.PENDING, *Step.UNCLAIMED], looking_up=False, due_at=None)
        self.stored.update_where(Step, unstarted & which, due_at=self.now)
        self.is_behind = True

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
        """Have `advance` bind these steps if it can, or evaluate them again if they are bound."""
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
        if asked and self.actor and not self.actor.is_agent:
            data = {"via": self.actor.via, "vouchers": list(self.actor.vouchers)} | data
        if isinstance(about, Attempt):
            self.entries.append(Entry(type, actor, data, about.version, about.step_name, about.number))
        else:
            self.entries.append(
                Entry(type, actor, data, version or self.plan.version, about.step_id if about else None)
            )
