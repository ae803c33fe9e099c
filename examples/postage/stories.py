"""What the scripted agent and reviewer do with the plan."""

from pathlib import Path

from plangate.demo import people
from plangate.demo.client import Json, Plan
from plangate.demo.people import Cast
from plangate.demo.planner import Planner, load
from plangate.demo.story import Example, Story

HERE = Path(__file__).parent
AGENT, ORDERS, SLIP = "scripted-post-agent", range(2001, 2013), 2008


def document() -> Json:
    """One refund has lost its decimal point."""
    plan = load(HERE / "plans" / "postage.yaml")
    refunds = [
        {
            "id": f"refund-{order}",
            "tool": "refund_postage",
            "args": {
                "order_id": f"P-{order}",
                "amount": 499 if order == SLIP else 4.99,
                "reason": "Postage was due free",
            },
        }
        for order in ORDERS
    ]
    *first, tell = plan["steps"]
    return plan | {"steps": [*first, *refunds, tell | {"depends_on": [refund["id"] for refund in refunds]}]}


def look_closely(cast: Cast, plan: Plan) -> bool:
    for gate in plan.gates[:1]:
        reviewer, path = cast[people.REVIEWER], f"/gates/{gate['id']}"
        if gate["kind"] == "question":
            reviewer.post(f"{path}/decisions", decision="approve", digest=gate["digest"], output={"way": "By email"})
        elif gate["preview"]["args"].get("amount") == 499:
            reviewer.post(f"{path}/edit", digest=gate["digest"], args={"amount": 4.99}, comment="It was $4.99.")
        else:
            people.decide(cast, gate, "approve", "")
    return bool(plan.gates)


EXAMPLE = Example(HERE / "policy.yaml", past=[], live=[Story(Planner(AGENT, document()), people.nobody)])
SCRIPTED = Example(HERE / "policy.yaml", past=[Story(Planner(AGENT, document()), look_closely)], live=[])
