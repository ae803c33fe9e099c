"""What a child plan inherits from the plans above it. Each of them can only narrow what it may do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

from ledger.english import english
from plans.core.evaluation.masks import Masks
from plans.core.plan import rules
from plans.core.plan.document import Document, StepSpec
from plans.core.policy.document import Policy


@dataclass(frozen=True)
class Parent:
    """One plan above, with its step that delegates."""

    agent: str
    document: Document
    spec: StepSpec
    deadline: datetime | None = None
    added_constraints: Sequence[rules.Constraint] = ()
    inputs: Sequence[str] = ()
    outputs: Callable[[Iterable[str]], dict[str, Any]] = lambda ids: {}
    masks: Masks = field(default_factory=Masks)


@dataclass(frozen=True)
class Lineage:
    """The default is that of a plan which nobody delegated."""

    parents: Sequence[Parent] = ()  # the root first
    budget: Decimal | None = None  # what the nearest step reserved

    def chain(self, agent: str) -> list[str]:
        return [*(parent.agent for parent in self.parents), agent]

    def strictest(self, policy: Policy, agent: str) -> str:
        """The agent of the chain whose review setting holds."""
        return min(
            self.chain(agent)[::-1], key=lambda name: ["always", "risky", "never"].index(policy.review_for(name))
        )

    def grants(self, policy: Policy) -> Iterator[tuple[str, list[str] | None]]:
        """Each list of capabilities above, and who holds it. None stands for all."""
        for parent in self.parents[::-1]:
            yield english("the allowed_capabilities of the step that delegated"), parent.spec.allowed_capabilities
            yield (
                english("the allowed_capabilities of {agent}'s plan").format(agent=parent.agent),
                parent.document.allowed_capabilities,
            )
            yield english("the grant of {agent}").format(agent=parent.agent), policy.grant(parent.agent)

    def budget_for(self, policy: Policy, document: Document) -> Decimal | None:
        return min((each for each in (policy.budget(document), self.budget) if each is not None), default=None)

    def deadline(self, own: datetime | None) -> datetime | None:
        return min(filter(None, [own, *(parent.deadline for parent in self.parents)]), default=None)

    def broken_link(self, policy: Policy, agent: str, delegate: str | None = None) -> str | None:
        """Why the policy does not let the work come down to `agent`, and from there go to `delegate`."""
        chain = [*self.chain(agent), *filter(None, [delegate])]
        for giver, taker in pairwise(chain):
            if taker != giver and taker not in policy.delegates_of(giver):
                return english("The policy does not list {taker} under the `delegates_to` of {giver}.").format(
                    taker=taker, giver=giver
                )
        if len(chain) - 1 > (most := policy.limits.max_delegation):
            return english(
                "The work would be handed down {number} times, and the policy's max_delegation is {most}."
            ).format(number=len(chain) - 1, most=most)
        return None

    def breach(
        self,
        tool: str | None,
        values: dict[str, Any],
        masks: Masks,
        testable: Callable[[rules.Constraint], bool] = lambda _: True,
    ) -> str | None:
        """How a call's `args`, or its `output`, break a constraint above. Each reads its own plan's facts and steps."""
        for parent in self.parents:
            constraints = (*parent.document.constraints, *parent.added_constraints)
            if tested := [c for c in constraints if c.applies(tool, to_output="output" in values) and testable(c)]:
                reads = rules.reads_of(tested)
                ids = [*reads.keys("steps"), *(parent.inputs if reads.all_of("steps") else ())]
                above = parent.masks.unmasked({"facts": parent.document.facts, "steps": parent.outputs(ids)})
                if issues := rules.issues(tested, above | masks.unmasked(values), masks.remasked):
                    return english("From {agent}'s plan, the constraint {cause!s}").format(
                        agent=parent.agent, cause=rules.describe(_redacted(issues), tested)
                    )
        return None


NONE = Lineage()


def _redacted(issues: list[rules.Issue]) -> list[rules.Issue]:
    """A sub-agent reads these, and may see nothing of the plan above. An error or an item could quote its facts."""
    own = {}
    for issue in issues:
        seen = issue["observed"] or {}
        observed = {path: value for path, value in seen.items() if path.partition(".")[0] in ("args", "output")}
        cannot = {"error": english("it cannot be worked out for this call")}
        own[issue["rule"]] = rules.Issue(
            rule=issue["rule"], item=None, observed=cannot if "error" in seen else observed or False
        )
    return list(own.values())
