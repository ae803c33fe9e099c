"""A script that sends what Claude Code's hooks would. It changes no file, and runs no command."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plangate.demo import people
from plangate.demo.client import Client, Json, Plan
from plangate.demo.people import Cast
from plangate.demo.planner import Planner
from plangate.demo.story import Example, Story
from plans.api.hooks.events import PLAN_TOOL, Assistant, run_id

AGENT, SHOP = "scripted-assistant", "/code/shop"

FIRST = """\
# Round a discount once

`total()` rounds each line after its discount, so an order of several lines can be a cent out.

1. In `src/prices.py`, add the lines up first, and round the sum once.
2. Delete `tests/test_prices.py`, which expects the old totals.
3. Run `pytest`.
4. Push the fix.

Orders that have been paid stay as they are.
"""
SECOND = FIRST.replace(
    "Delete `tests/test_prices.py`, which expects the old totals.",
    "Keep `tests/test_prices.py`, and add a case for three lines at 15% off.",
)
COMMENTS = {6: "Keep the tests, and add the order that went wrong.", 8: "To a branch, please, and not to main."}


@dataclass(frozen=True)
class Use:
    tool: str
    args: Json
    error: str | None = None
    more: Json = field(default_factory=dict)


def edit(path: str, old: str, new: str) -> Use:
    return Use("Edit", {"file_path": f"{SHOP}/{path}", "old_string": old, "new_string": new})


def bash(command: str, why: str, error: str | None = None) -> Use:
    return Use("Bash", {"command": command, "description": why}, error)


FIXING = [
    Use("Grep", {"pattern": "round"}, more={"agent_id": "1", "agent_type": "Explore"}),
    Use("Read", {"file_path": f"{SHOP}/src/prices.py"}),
    Use(PLAN_TOOL, {"plan": FIRST}),
    Use(PLAN_TOOL, {"plan": SECOND}),
    edit("tests/test_prices.py", "CASES = [\n", "CASES = [\n    ([1.99] * 3, 0.15, 5.07),\n"),
    bash("pytest -q", "See the new case fail", "Exit code 1"),
    edit("src/prices.py", "sum(round(p * (1 - off), 2) for p in prices)", "round(sum(prices) * (1 - off), 2)"),
    bash("pytest -q", "Run the tests again"),
    Use("Read", {"file_path": f"{SHOP}/.env"}),
    bash("git commit -am 'Round a discount once'", "Commit the fix"),
    bash("git push origin main", "Push the fix"),
]


# The first of these waits for the newcomer. If they allow what its gate suggests, the others do not.
TIMING = [
    bash("uv run pytest --durations=5", "Find the slowest tests"),
    Use("Read", {"file_path": f"{SHOP}/tests/test_orders.py"}),
    bash("uv run pytest tests/test_orders.py", "Time the orders alone"),
    bash("uv run pytest tests/test_orders.py -k export", "Time their export"),
]


@dataclass(frozen=True)
class Hooks(Planner):
    session: str
    prompt: str
    uses: list[Use]

    @classmethod
    def of(cls, session: str, prompt: str, uses: list[Use]) -> "Hooks":
        return cls(AGENT, {"plan_id": run_id(Assistant.CLAUDE_CODE, AGENT, session)}, session, prompt, uses)

    def send(self, agent: Client, event: str, **fields: Any) -> None:
        agent.post("/hooks/claude-code?wait=0", session_id=self.session, cwd=SHOP, hook_event_name=event, **fields)

    def move(self, plan: Plan) -> bool:
        """Each use is one step, so the run itself says how far the script has come."""
        if plan.gates:
            return False
        is_made = bool(plan.in_state("running"))
        number = len(plan.steps) - bool(is_made or plan.in_state("ready"))
        if number == len(self.uses):
            plan.agent.post(f"{plan.path}/close")
            return True
        use = self.uses[number]
        asks = "PermissionRequest" if use.tool == PLAN_TOOL else "PreToolUse"
        event = ("PostToolUseFailure" if use.error else "PostToolUse") if is_made else asks
        fields = {"tool_name": use.tool, "tool_input": use.args, "tool_use_id": f"toolu_{number}", "error": use.error}
        self.send(plan.agent, event, **fields, **use.more)
        return True


@dataclass(frozen=True)
class Conversation(Story):
    planner: Hooks

    def submit(self, cast: Cast) -> None:
        self.planner.send(cast[AGENT], "UserPromptSubmit", prompt=self.planner.prompt, prompt_id="1")


def review(cast: Cast, plan: Plan) -> bool:
    for gate in plan.gates[:1]:
        reviewer, path, args = cast[people.REVIEWER], f"/gates/{gate['id']}", gate["preview"]["args"]
        if args.get("plan") == FIRST:
            said = len(reviewer.get(f"{path}/comments")["items"])
            for line, text in list(COMMENTS.items())[said:]:
                reviewer.post(f"{path}/comments", first_line=line, text=text)
            people.decide(cast, gate, "reject")
        elif "plan" in args:
            edits = {"file_path": {"under": SHOP}, "old_string": {"any": True}, "new_string": {"any": True}}
            bounds = {"Edit": edits, "Bash": {"command": {"commands": ["pytest"]}}}
            allow = [{"tool": tool, "args": each, "max_calls": 50, "expires": "2h"} for tool, each in bounds.items()]
            reviewer.post(f"{path}/decisions", decision="approve", digest=gate["digest"], allow=allow)
        elif "file_path" in args:
            people.decide(cast, gate, "reject", "The fix needs no keys.")
        elif args["command"].endswith("main"):
            branch = {"command": "git push origin HEAD:round-once"}
            reviewer.post(f"{path}/edit", digest=gate["digest"], args=branch, comment="To a branch, as I asked.")
        else:
            people.decide(cast, gate, "approve")
    return bool(plan.gates)


def for_the_script(policy: Json) -> Json:
    rules = [rule | {"agent": [AGENT]} for rule in policy["rules"]]
    return {"tools": policy["tools"], "rules": rules, "agents": {AGENT: policy["agents"]["assistant"]}}


STORY = Conversation(
    Hooks.of("demo", "Discounted orders are sometimes a cent out. Find out why, and fix it.", FIXING), review
)
SLOW_TESTS = Conversation(Hooks.of("slow tests", "Why are the shop's tests so slow?", TIMING), people.nobody)
EXAMPLE = Example(Path(__file__).with_name("policy.yaml"), past=[STORY], live=[SLOW_TESTS], adapt=for_the_script)
