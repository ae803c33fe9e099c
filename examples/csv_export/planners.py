"""Three ways to plan the same work."""

from pathlib import Path

from plangate.demo.client import Json, Plan, Refused
from plangate.demo.planner import Planner, load

PLANS = Path(__file__).with_name("plans")


def document(plan_id: str, *, disagree: bool = True) -> Json:
    """The plan, on a project of its own."""
    plan: Json = load(PLANS / "csv_export.yaml") | {"plan_id": plan_id, "facts": {"project": plan_id}}
    if not disagree:
        _by_id(plan["steps"])["S6"]["args"]["calls"] = "${steps.S4.function}"
    return plan


class Fixed(Planner):
    """Never changes its plan."""

    def replan(self, plan: Plan) -> bool:
        return False


class Replanning(Planner):
    """Repairs what broke, and keeps the rest."""

    def replan(self, plan: Plan) -> bool:
        if "S7" not in plan.in_state("failed"):
            return super().replan(plan)
        repair = load(PLANS / "repair.yaml")
        repair["patch"][0]["step"]["args"]["evidence"] = plan.triggers[0]["evidence"]
        plan.propose(repair["why"], repair["patch"])
        return True


class Stepwise(Planner):
    """Adds one step to an open plan, sees how it went, and only then adds the next."""

    @classmethod
    def of(cls, agent: str, whole: Json) -> "Stepwise":
        return cls(agent, whole | {"open": True, "steps": _route()[:1]})

    def move(self, plan: Plan) -> bool:
        if plan.gates or plan.state == "paused" or plan.in_state("pending", "ready", "running", "waiting"):
            return False
        if plan.in_state("failed") and not plan.triggers:  # it failed during the read
            return False
        route = _route()
        last = max(index for index, step in enumerate(route) if step["id"] in plan.steps)
        step = route[last + 1]
        dropped = [{"op": "cancel", "id": id} for id in plan.in_state("failed")]
        try:
            plan.propose(f"Next: {step['objective']}.", [*dropped, {"op": "insert", "step": step}])
        except Refused as refusal:
            if [problem["code"] for problem in refusal.problems] != ["budget_exceeded"]:
                raise
            plan.cancel(f"The budget is spent before {step['id']}. {refusal.problems[0]['message']}")
        return True


def _route() -> list[Json]:
    """With no view of the whole, it starts on the button, and later inspects again where a diagnosis was needed."""
    steps = _by_id(load(PLANS / "csv_export.yaml")["steps"])
    repairs = _by_id([change["step"] for change in load(PLANS / "repair.yaml")["patch"] if "step" in change])
    project = steps["S1"]["args"]
    early = {"id": "S0", "objective": "Write the button", "tool": "write_button", "args": project | {"calls": "to_csv"}}
    again = steps["S1"] | {"id": "R1", "objective": "Inspect the project again", "depends_on": ["S5", "S6"]}
    acceptance = steps.pop("S8") | {"depends_on": ["R3"]}
    return [early, *steps.values(), again | {"output": "second_look"}, repairs["R2"], repairs["R3"], acceptance]


def _by_id(steps: list[Json]) -> dict[str, Json]:
    return {step["id"]: step for step in steps}
