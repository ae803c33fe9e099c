"""A script in the place of a model. It keeps nothing in memory, so it can take a plan up at any point."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plangate.demo.client import Json, Plan
from plans.core.base.parsing import read

LEASE_SECONDS = 10


def load(path: Path) -> Json:
    return dict(read(path.read_bytes(), "yaml"))


@dataclass(frozen=True)
class Planner:
    agent: str
    document: Json

    @property
    def plan_id(self) -> str:
        return str(self.document["plan_id"])

    def move(self, plan: Plan) -> bool:
        """Do the next thing that the plan needs from its agent. Returns whether there was one."""
        if plan.is_in_review or plan.state != "needs_replan" or not plan.triggers:
            return self._work(plan)
        if all(
            trigger["reason"] == "authorization_revoked" and _has_expired(plan, trigger) for trigger in plan.triggers
        ):
            plan.propose("Nobody decided in time, so this asks again.", [])
        elif any(trigger["reason"] == "rejected" and not trigger["steps"] for trigger in plan.triggers):
            self.revise(plan)
        else:
            return self.replan(plan)
        return True

    def revise(self, plan: Plan) -> None:
        """Answer a reviewer who asked for changes."""
        plan.propose("This agent is a script and cannot act on comments. Approve the same plan, or cancel it.", [])

    def replan(self, plan: Plan) -> bool:
        """Answer the open triggers. Returns whether it did."""
        plan.cancel(f"This scripted agent has no other way to the goal. {plan.triggers[0]['evidence']}")
        return True

    def think(self, claim: Json) -> Any:
        """The output of a step that the agent runs itself."""
        raise NotImplementedError(f"{self.agent} has no script for the step {claim['step_id']}.")

    def _work(self, plan: Plan) -> bool:
        claim = plan.in_state("ready") and plan.agent.post("/claims", plan_id=plan.id, lease=LEASE_SECONDS)
        if claim:
            plan.agent.post(f"/attempts/{claim['attempt_id']}/result", status="succeeded", output=self.think(claim))
        return bool(claim)


def _has_expired(plan: Plan, trigger: Json) -> bool:
    return all((plan.steps[id]["failure"] or {}).get("code") == "expired" for id in trigger["steps"])
