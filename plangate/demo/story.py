"""One plan, played from start to finish by a scripted agent and scripted people."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from plangate.demo.client import LONG_POLL_SECONDS, Json, Plan, Refused
from plangate.demo.people import Cast, Script, approve
from plangate.demo.planner import LEASE_SECONDS, Planner


@dataclass(frozen=True)
class Helper:
    agent: str
    plan_for: Callable[[Json], Json]  # from the arguments of the step that it is handed


@dataclass(frozen=True)
class Story:
    planner: Planner
    people: Script = approve
    helpers: Mapping[str, Helper] = field(default_factory=dict)  # by the step that is delegated to each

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
            return self._delegate(cast, plan) or self.planner.move(plan) or self.people(cast, plan)
        except Refused as refusal:
            if refusal.status != 409:  # a real person got there first
                raise
            return False

    def _delegate(self, cast: Cast, plan: Plan) -> bool:
        for id in self.helpers.keys() & plan.in_state("ready", "running"):
            helper, agent = self.helpers[id], cast[self.helpers[id].agent]
            if plan.steps[id]["state"] == "running" and (child := plan.steps[id]["child"]):
                if Story(Planner(helper.agent, {"plan_id": child}), self.people).play(cast).has_ended:
                    return True
            elif claim := agent.post("/claims", plan_id=plan.id, step_id=id, lease=LEASE_SECONDS):
                again = "" if claim["version"] == claim["attempt"] == 1 else f"-{claim['attempt_id']}"
                document = {"plan_id": f"{plan.id}-{id}{again}", "goal": claim["step"]["objective"]}
                replace(agent, token=claim["token"]).post("/plans", **document, **helper.plan_for(claim["args"]))
                return True
        return False


@dataclass(frozen=True)
class Example:
    """`past` stories are wholly scripted. `live` ones leave decisions to whoever opens the demo."""

    policy: Path
    past: Sequence[Story]
    live: Sequence[Story]
    adapt: Callable[[Json], Json] = dict  # from its policy to its part of the demo's

    @property
    def agents(self) -> set[str]:
        stories = (*self.past, *self.live)
        return {each.agent for story in stories for each in story.helpers.values()} | {s.planner.agent for s in stories}
