"""The lead's plan, and the plans that its helpers make from what they are handed."""

from pathlib import Path

from plangate.demo import people
from plangate.demo.client import Json
from plangate.demo.planner import Planner, load
from plangate.demo.story import Example, Helper, Story

HERE = Path(__file__).parent


def pull(args: Json) -> Json:
    return {"steps": [{"id": "pull", "tool": "pull_from_shelves", "args": args}], "result": "${steps.pull}"}


def refund(args: Json) -> Json:
    ids = [order["order_id"] for order in args["orders"]]
    steps = [
        {"id": id, "tool": "refund_recalled", "args": order, "depends_on": ids[:n][-1:]}
        for n, (id, order) in enumerate(zip(ids, args["orders"], strict=True))
    ]
    return {"steps": steps, "result": {"orders": [f"${{steps.{id}.order_id}}" for id in ids]}}


LEAD = Planner("scripted-recall-lead", load(HERE / "plans" / "recall.yaml"))
HELPERS = {"stock": Helper("scripted-stock-helper", pull), "refunds": Helper("scripted-refund-helper", refund)}

EXAMPLE = Example(HERE / "policy.yaml", past=[], live=[Story(LEAD, people.nobody, HELPERS)])
SCRIPTED = Example(HERE / "policy.yaml", past=[Story(LEAD, people.approve, HELPERS)], live=[])
