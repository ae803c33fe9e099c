"""The shopping assistant. Candidate N is the Nth search result, and has one step of each kind in `STAGES`."""

import json
import re

from plangate.demo.client import Json, Plan
from plangate.demo.planner import Planner

STAGES = ("price", "delivery", "offer")
WANTED = 3


class Shopper(Planner):
    def replan(self, plan: Plan) -> bool:
        named = {id for trigger in plan.triggers for id in trigger["steps"]}
        if named == {"size"} and plan.triggers[0]["reason"] == "new_information":
            self._take_size(plan)
        elif named and all(id.partition("-")[0] in STAGES for id in named):
            self._replace(plan, sorted({_number(id) for id in named}))
        else:
            return super().replan(plan)
        return True

    def think(self, claim: Json) -> Json:
        picks = sorted(claim["inputs"].values(), key=lambda offer: (offer["price"], offer["arrives"]))
        shortfall = f"Only {len(picks)} of the {WANTED} wanted can meet the size, the price and the date."
        return {"count": len(picks), "picks": picks} | ({"note": shortfall} if len(picks) < WANTED else {})

    def _take_size(self, plan: Plan) -> None:
        answer = plan.triggers[0]["evidence"].partition(" answered: ")[2]
        sizes = set(re.findall(r"\b\d\d\b", answer))
        if len(sizes) != 1:
            plan.propose("The answer does not give one size, so this asks again.", [])
            return
        size, step = int(sizes.pop()), self.document["steps"][0]
        plan.propose(
            f"The size is confirmed as {size}. It is now a fact, and no longer an assumption.",
            [
                {"op": "set", "field": "facts", "value": self.document["facts"] | {"size": size}},
                {"op": "set", "field": "assumptions", "value": {}},
                {"op": "replace", "step": step | {"args": step["args"] | {"stated": "${facts.size}"}, "assumes": []}},
            ],
        )

    def _replace(self, plan: Plan, unsuitable: list[int]) -> None:
        """Swap only these candidates for untried ones. With none left, go on with fewer."""
        skus = plan.steps["search"]["output"]["skus"]
        current = [_number(id) for id in plan.steps if id.startswith("offer-")]
        untried = range(max(self._ever_tried(plan)) + 1, len(skus) + 1)
        added = list(untried[: len(unsuitable)])
        remaining = [number for number in current if number not in unsuitable] + added
        if not remaining:
            plan.cancel("No trousers meet the size, the price and the date. None of them was relaxed.")
            return
        gone = [skus[number - 1] for number in unsuitable if number <= len(skus)]
        why = [
            *(f"{sku} does not qualify." for sku in gone),
            *(f"Try {skus[number - 1]} instead." for number in added),
            *([f"No other candidate is left, so go on with {len(remaining)}."] if len(added) < len(unsuitable) else []),
        ]
        plan.propose(
            " ".join(why),
            [
                *({"op": "cancel", "id": f"{stage}-{number}"} for number in unsuitable for stage in STAGES),
                *({"op": "insert", "step": step} for number in added for step in self._steps_for(number)),
                {"op": "rewire", "id": "rank", "depends_on": [f"offer-{number}" for number in remaining]},
            ],
        )

    def _ever_tried(self, plan: Plan) -> set[int]:
        versions = plan.agent.get(f"{plan.path}/versions")["items"]
        steps = (step for version in versions if version["published_at"] for step in version["document"]["steps"])
        return {_number(step["id"]) for step in steps if step["id"].startswith("offer-")}

    def _steps_for(self, number: int) -> list[Json]:
        """The first candidate's steps, renumbered."""
        text = json.dumps([step for step in self.document["steps"] if step["id"].endswith("-1")])
        return list(json.loads(text.replace("-1", f"-{number}").replace("[0]", f"[{number - 1}]")))


def _number(step_id: str) -> int:
    return int(step_id.partition("-")[2])
