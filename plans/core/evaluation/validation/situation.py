from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal

from plans.core.base.sandbox import Budget
from plans.core.cel import compiling
from plans.core.evaluation.inheritance import NONE, Lineage
from plans.core.evaluation.secret_refs import Vault
from plans.core.plan.graph import Graph
from plans.core.plan.rules import Constraint
from plans.core.policy.document import Policy


@dataclass(frozen=True)
class Situation:
    """What a version is validated against. The defaults describe a new plan."""

    policy: Policy
    agent: str = ""
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    started_at: datetime | None = None
    active: Graph | None = None
    closed: bool = False
    # Constraints added in mid-run, which no version can remove.
    constraints: Sequence[Constraint] = ()
    # Every id that the plan ever held, and those of removed steps that produced an artifact.
    held_ids: frozenset[str] = frozenset()
    spent_ids: frozenset[str] = frozenset()
    # Kept steps that need no further attempt, and kept steps whose permissions nothing has touched.
    done: frozenset[str] = frozenset()
    cleared: frozenset[str] = frozenset()
    committed: Decimal = Decimal(0)
    # This version's place among those that count toward `max_versions`, or 0 if it does not count.
    version_count: int = 1
    lineage: Lineage = NONE
    # What the other plans of its tree add to its number of steps, and to its longest chain.
    steps_elsewhere: int = 0
    depth_above: int = 0
    vault: Vault = field(default_factory=Vault)
    budget: Budget = field(default_factory=compiling.budget)
