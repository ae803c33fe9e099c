"""A plan's rows as a unit of work, and the one locking read that every change begins with."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from django.core.exceptions import ObjectDoesNotExist
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, Q

from accounts.models import User
from ledger.canonical import Encoded, canonical
from ledger.db.conditions import holds
from ledger.db.statements import Statement, Values, send, table
from ledger.db.unit import UnitOfWork
from ledger.models import Stream
from plans.models import Attempt, Gate, Halt, Plan, Step, Version
from plans.models.in_force import LATEST, InForce, stored
from plans.queries import lineage
from plans.storage.vault import StoredVault

M = TypeVar("M", bound=Model)

_FEW = 4
_INSERTED_AT_ONCE = 1000
_READ_AHEAD = 20
_BY_RANK = ("-rank", "id")
# The columns that repeat a call's arguments. A query that searches one must also search its long texts.
_WITH_LONG_TEXTS: dict[type[Model], tuple[str, ...]] = {
    Version: ("document", "patch"),
    Step: ("preview",),
    Gate: ("preview",),
    Attempt: ("preview",),
}


class PlanRows(UnitOfWork):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = self.track(plan)
        self._steps: dict[str, Step] = {}
        self._has_every_ready_step: bool | None = None
        self._is_kept = False
        self.vault = StoredVault(plan.plan_id, plan.pk, has_rows=plan.has_secrets)

    def track(self, row: M) -> M:
        row = super().track(row)
        if isinstance(row, Step) and row.until is None and row.undoes_id is None:
            self._steps[row.step_id] = row
        return row

    def as_stored(self, model: type[Model], fields: dict[str, Any]) -> dict[str, Any]:
        for name in _WITH_LONG_TEXTS.get(model, ()):
            if (value := fields.get(name)) is not None:
                fields[name] = Encoded(self.shortened(self.plan.plan_id, canonical(value)))
        return fields

    def steps(self, ids: Iterable[str], ahead: Iterable[str] = ()) -> dict[str, Step]:
        """The active version's rows for these ids. A worker that has to read any also reads those that lie `ahead`."""
        ids = list(ids)
        if absent := [id for id in ids if id not in self._steps or self._steps[id].until is not None]:
            absent += [id for _, id in zip(range(_READ_AHEAD * self._is_kept), ahead, strict=False)]
            self.select_untracked(Step, Q(plan=self.plan.pk, step_id__in=absent, until=None))
        return {id: step for id in ids if (step := self._steps.get(id)) and step.until is None}

    def first_ready(self, condition: Q) -> Step | None:
        """Of the ready steps that meet the condition, the one with the longest remaining path."""
        ready = Q(plan=self.plan.pk, state=Step.State.READY)
        if self._has_every_ready_step is None:  # and a step becomes ready only through its object here
            self._has_every_ready_step = len(self.select(Step, ready, _BY_RANK, _FEW + 1)) <= _FEW
        if not self._has_every_ready_step:
            return next(iter(self.select(Step, ready & condition, _BY_RANK, 1)), None)
        found = (step for step in self.tracked(Step) if step.state == Step.State.READY and holds(step, condition))
        return min(found, key=lambda step: (-step.rank, step.pk), default=None)

    def insert_steps(self, since: int, names: Sequence[str], rows: Sequence[Values]) -> None:
        """Add steps from version `since`, with these fields and otherwise the defaults. None is read back."""
        shared = table(Step).values_of(Step(plan_id=self.plan.pk, since=since))
        for start in range(0, len(rows), _INSERTED_AT_ONCE):
            self.queue(table(Step).insert_many(shared, names, rows[start : start + _INSERTED_AT_ONCE]))

    def insert_unread(self, row: Model) -> None:
        """Insert it with the change's other writes. It gets no number, so nothing here can refer to it."""
        rows = table(type(row))
        self.queue(rows.insert(self.as_stored(rows.model, rows.values_of(row))))

    def message_keys(self, among: Sequence[str]) -> list[str]:
        sql = f"SELECT key FROM plans_message WHERE plan_id = %s AND key IN ({', '.join(['%s'] * len(among))})"  # noqa: S608
        return [key for (key,) in self.send(Statement(sql, [self.plan.pk, *among]))]

    def last_version_number(self) -> int:
        ((last,),) = self.send(Statement("SELECT MAX(number) FROM plans_version WHERE plan_id = %s", [self.plan.pk]))
        return int(last or 0)

    def running_elsewhere_in_tree(self) -> int:
        """The calls that the tree's other plans are making. A live child stands for its step."""
        root = self.plan.root_id or self.plan.pk
        sql = (
            "SELECT SUM(running - CASE WHEN root_id IS NULL THEN 0 ELSE 1 END) FROM plans_plan "
            "WHERE (id = %s OR root_id = %s) AND id <> %s AND ended_at IS NULL"
        )
        ((running,),) = self.send(Statement(sql, [root, root, self.plan.pk]))
        return int(running or 0)

    @property
    def has_work(self) -> bool:
        """Whether one of the steps that have been read is bound and free to go on."""
        return any(step.state in Step.UNCLAIMED and not step.held for step in self._steps.values())

    @property
    def stream(self) -> Stream:
        """The plan's lock stands for its stream's."""
        name = self.plan.plan_id
        found = self.tracked(Stream) or self.select_untracked(Stream, Q(name=name))
        return found[0] if found else self.add(Stream(name=name))

    def keep(self) -> None:
        """Let go of what the next change is unlikely to need, or a long chain would keep all its rows."""
        self.forget(lambda row: not _is_under_way(row))
        self._steps = {id: step for id, step in self._steps.items() if not step.has_ended}
        self._has_every_ready_step, self._is_kept = self._has_every_ready_step or None, True


class Locked(NamedTuple):
    rows: PlanRows
    in_force: InForce
    is_halted: bool
    above: lineage.Above


def lock_plan(plan_pk: int, kept: PlanRows | None, settings: Sequence[str] = ()) -> Locked:
    """Lock the plan, after its root. Rows that were `kept` serve again only if nothing has been written to it since.

    Nothing from outside the plan is kept: its owner, the policy, any halt and the plans above are read under the lock.
    """
    database = connections[DEFAULT_DB_ALIAS]
    plans, users = table(Plan), table(User)
    grounds = Statement(
        f"SELECT {LATEST.format('number')}, {LATEST.format('hash')}, "  # noqa: S608
        "EXISTS(SELECT 1 FROM plans_halt), "
        f"{users.columns} FROM accounts_user WHERE id = (SELECT owner_id FROM plans_plan WHERE id = %s)",
        [plan_pk],
    )
    with_root = Statement(
        f"SELECT {plans.columns} FROM plans_plan "  # noqa: S608
        f"WHERE id IN (%s, (SELECT root_id FROM plans_plan WHERE id = %s)) ORDER BY id{plans.locking}",
        [plan_pk, plan_pk],
    )
    *_, found, around = send(database, [*map(Statement, settings), with_root, grounds])
    if not found:
        raise ObjectDoesNotExist(f"There is no plan {plan_pk}.")
    revision, (number, hash, has_halts, *owner) = found[-1][plans.names.index("revision")], around[0]
    rows = kept if kept and kept.plan.revision == revision else PlanRows(plans.row(database, found[-1]))
    rows.plan.owner = users.row(database, owner)
    is_halted = bool(has_halts) and Halt.objects.stopping(rows.plan.agents).exists()
    return Locked(rows, stored(number, hash), is_halted, lineage.above(rows.plan))


def _is_under_way(row: Model) -> bool:
    if isinstance(row, Step):
        return not row.has_ended
    return row.state == Attempt.State.RUNNING if isinstance(row, Attempt) else isinstance(row, Plan | Stream)
