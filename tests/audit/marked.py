"""A finished plan that has a marker in every place where its content can go."""

from tests.support.allowances import grant, tools
from tests.support.api import PlanDriver, step

MARK = "zq-marker-7"
NEVER = {"id": "sum", "tool": "pay", "sum": "args.amount", "when": "total > 1000", "deny": "Too much"}
POLICY = {"unlisted_tools": "approve", "rules": [NEVER], "tools": tools()}


def marked_plan(api):
    args = {"amount": 5, "to": MARK}
    checkpoint = {"id": MARK, "rules": [{"check": f"output.name == '{MARK}'"}], "suggested_action": MARK}
    document = {
        "goal": MARK,
        "facts": {"name": MARK, "large": MARK * 2000},
        "steps": [
            step("look", output=MARK, output_schema={"title": MARK}, checkpoint=checkpoint, objective=MARK),
            step("p", "pay", ["look"], args=args, compensate={"tool": "put", "args": args}),
            step("odd", MARK, ["p"], args=args),
            step("again", "pay", ["odd"], args={"amount": 1}),
            step("last", after=["again"]),
        ],
    }
    answer = api.call("agent", "POST", "/plans", document, 201, {"Idempotency-Key": "first"})
    plan = PlanDriver(api, answer["plan_id"], "agent")
    plan.post("/versions/1/comments", {"text": MARK}, 201, "reviewer")
    plan.post("/constraints", {"text": MARK}, 201)
    grant(plan, args={"amount": {"max": 1}, "currency": {"one_of": ["USD", MARK]}}, why=MARK)
    plan.run("look", {"name": MARK})
    plan.decide(plan.edit(plan.gate("p"), {"to": f"{MARK}!"}), comment=MARK)
    plan.run("p", {"paid": MARK}, receipt=MARK)
    plan.decide(plan.gate("odd"))
    plan.fail(plan.claim("odd"), message=MARK)
    plan.replan({"op": "cancel", "id": MARK}, status=422)
    plan.replan({"op": "cancel", "id": "odd"}, {"op": "rewire", "id": "again", "depends_on": []}, why=MARK)
    plan.run("again")
    plan.post("/cancel", {"reason": MARK})
    plan.decide(plan.gate("p:undo"))
    plan.run("p:undo", {"undone": MARK})
    return plan
