"""One plan, played from start to finish by a scripted agent and scripted people."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from plangate.demo.client import LONG_POLL_SECONDS, Plan, Refused
from plangate.demo.people import Cast, Script, approve
from plangate.demo.planner import Planner


@dataclass(frozen=True)
class Story:
    planner: Planner
    people: Script = approve

    def play(self, cast: Cast, *, to_the_end: bool = False) -> Plan:
        """Go on until the plan ends or the scripts have no more to do. `to_the_end` then waits for real people."""
        agent, seen = cast[self.planner.agent], 0
        self.submit(cast)
        while not (plan := Plan(agent, self.planner.plan_id)).has_ended:
            if self._move(cast, plan):
                continue
            if plan.is_at_rest and not to_the_end:
                break
            seen = max((event["seq"] for event in plan.events(seen, LONG_POLL_SECONDS)), default=seen)
        return plan

    def submit(self, cast: Cast) -> None:
        """Submit the plan, unless an earlier run did."""
        agent = cast[self.planner.agent]
        try:
            agent.get(f"/plans/{self.planner.plan_id}")
        except Refused as refusal:
            if refusal.status != 404:
                raise
            agent.post("/plans", **self.planner.document)

    def _move(self, cast: Cast, plan: Plan) -> bool:
        try:
            return self.planner.move(plan) or self.people(cast, plan)
        except Refused as refusal:
            if refusal.status != 409:  # a real person got there first
                raise
            return False


@dataclass(frozen=True)
class Example:
    """`past` stories are wholly scripted. `live` ones leave decisions to whoever opens the demo."""

    policy: Path
    past: Sequence[Story]
    live: Sequence[Story]

    @property
    def agents(self) -> set[str]:
        return {story.planner.agent for story in (*self.past, *self.live)}
