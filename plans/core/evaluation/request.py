"""What the evaluator is asked about: one call, and the plan that would make it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from plans.core.cel.expressions import Reads
from plans.core.evaluation import matching, secret_refs
from plans.core.evaluation.inheritance import NONE, Lineage
from plans.core.plan.document import Document, StepSpec
from plans.core.plan.rules import Constraint

ANY_PLAN, ANY_STEP = Document.model_construct(goal="", steps=[]), StepSpec.model_construct(id="")


@dataclass(frozen=True)
class PlanContext:
    """What a plan brings to the evaluation of each of its calls. The defaults bring nothing but its agent."""

    agent: str
    document: Document = field(default_factory=lambda: ANY_PLAN)
    lineage: Lineage = NONE
    added_constraints: Sequence[Constraint] = ()
    vault: secret_refs.Vault = field(default_factory=secret_refs.Vault)
    budget: Decimal | None = None
    spent: Decimal = Decimal(0)
    is_past_deadline: bool = False
    is_in_tree: bool = False
    is_lone_call: bool = False

    @property
    def chain(self) -> list[str]:
        """Its agent, after those who delegated the work."""
        return self.lineage.chain(self.agent)

    @property
    def span(self) -> str:
        """What a total without a window covers."""
        if self.is_lone_call:
            return matching.AMONG_LONE_CALLS
        return matching.IN_TREE if self.is_in_tree else matching.IN_PLAN


class CallKinds(NamedTuple):
    is_undo: bool = False
    is_edited: bool = False
    is_unplanned: bool = False  # asked for by itself, so no review of a version has seen it


@dataclass(frozen=True)
class EvaluationRequest:
    plan: PlanContext
    spec: StepSpec
    preview: dict[str, Any]
    kinds: CallKinds = field(default_factory=CallKinds)
    lacks_context: bool = False
    # For a call that is not bound yet: whether its values are known, as far as these. What reads others is passed over.
    is_known: Callable[[Reads], bool] = lambda reads: True

    @property
    def tool(self) -> str | None:
        return self.preview["tool"]  # type: ignore[no-any-return]
