"""What the customer answers, and what they change their mind about."""

from pathlib import Path

from plangate.demo import people
from plangate.demo.client import Plan
from plangate.demo.people import Cast, Script
from plangate.demo.planner import load
from plangate.demo.story import Example, Story

from .planner import Shopper

HERE = Path(__file__).parent
AGENT = "scripted-shopper"


def shopper(plan_id: str) -> Shopper:
    return Shopper(AGENT, load(HERE / "plans" / "trousers.yaml") | {"plan_id": plan_id})


def customer(answer: str, excludes: str | None = None) -> Script:
    """Answers the question about the size. On seeing the first order, rules out the brand `excludes`."""

    def script(cast: Cast, plan: Plan) -> bool:
        waiting = {gate["kind"]: gate for gate in plan.gates if "on_hold" not in gate["flags"]}
        if "question" in waiting:
            return people.decide(cast, waiting["question"], "approve", answer)
        if "step" in waiting and excludes and plan.fields["constraint_version"] == 1:
            rule = {"text": f"Nothing from {excludes}", "tool": "make_offer", "check": f'output.brand != "{excludes}"'}
            cast[people.REVIEWER].post(f"{plan.path}/constraints", id="brand", **rule)
            return True
        return any(people.decide(cast, gate, "approve") for gate in waiting.values())

    return script


LATE_CANDIDATE = Story(shopper("trousers-late"), customer("Still 32."))
EXCLUDED_BRAND = Story(shopper("trousers-brand"), customer("34 now.", excludes="Fauxberry"))
TOO_FEW = Story(shopper("trousers-few"), customer("38"))

EXAMPLE = Example(
    HERE / "policy.yaml",
    past=[LATE_CANDIDATE, EXCLUDED_BRAND, TOO_FEW],
    live=[Story(shopper("trousers"), people.nobody)],
)
