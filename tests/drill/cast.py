"""The agent and the reviewers. They use only the API, and keep their own note of what it acknowledged."""

import random
import threading
import time
from typing import NamedTuple

import httpx

from tests.drill.cluster import REVIEWERS
from tests.support.api import step

MAX_LIVE_PLANS = 12
SECONDS_BETWEEN_PLANS = 1.5
MESSAGES_IN_A_PLAN = 5
TIPS = (2, 3, 4, 5)  # more calls, and a larger sum, than either allowance holds
LIMITS = ({"max_calls": 2}, {"max_calls": 4, "max_total": {"amount": 9}})
STANDING_LIMITS = {"max_calls": 7, "max_total": {"amount": 22}}  # for more than one plan, and fewer than two


class Decision(NamedTuple):
    plan_id: str
    gate: int
    person: str
    choice: str


class Cast:
    def __init__(self, cluster, bank, seed, calm):
        self.cluster, self.ask, self.bank, self.seed, self.calm = cluster, cluster.ask, bank, seed, calm
        self.plans, self.acknowledged, self.dealt_with, self.said = {}, [], set(), {}
        self.submitting, self.stopping = True, threading.Event()
        self._submitted_at, self._to_change = 0, []

    def keep(self, acting):
        while not self.stopping.wait(0.3):
            acting()

    def plan(self):
        for plan in self.cluster.items("/plans?state=needs_replan"):
            self._replan(plan)
        if self.submitting and self.plans:
            self._say(next(reversed(self.plans)))
        if self.submitting and time.monotonic() > self._submitted_at + SECONDS_BETWEEN_PLANS:
            self._submitted_at = time.monotonic()
            if self._to_change:  # at whatever stage it has reached, so perhaps in mid-call or after its effect
                self._replan(self.ask("agent", "GET", f"/plans/{self._to_change.pop()}").json(), "charge")
            if len(self.unsettled()) < MAX_LIVE_PLANS:
                self._submit(f"order-{len(self.plans) + 1}")

    def work(self):
        """Make the calls that Plangate leaves to the agent."""
        claimed = self.ask("agent", "POST", "/claims", {"wait": 1, "lease": 10})
        if claimed.status_code == 204:
            return
        claim = claimed.json()
        attempt, kind = f"/attempts/{claim['attempt_id']}", "retryable"
        if not self.ask("agent", "POST", f"{attempt}/heartbeat").json()["cancel"]:  # the claim may be an old answer
            try:
                headers = {"Idempotency-Key": claim["idempotency_key"]}
                answer = httpx.post(self.bank.url("/ship"), json=claim["args"], headers=headers, trust_env=False)
                kind = {200: None, 503: "retryable", 402: "business"}[answer.status_code]
            except httpx.TransportError:
                kind = "unknown"
        result = {"status": "failed", "failure": {"kind": kind, "code": kind}} if kind else {"status": "succeeded"}
        assert self.ask("agent", "POST", f"{attempt}/result", result).status_code in (200, 409)

    def review(self):
        for gate in sorted(self.cluster.items("/gates?state=open"), key=lambda gate: gate["kind"] != "allowance"):
            if gate["id"] not in self.dealt_with:
                # Not the digest: it covers the bank's port, which differs in every run.
                luck = self._luck(gate["plan_id"], gate["step_id"], gate["kind"], gate["preview"].get("args"))
                (self._settle_doubt if gate["kind"] == "in_doubt" else self._judge)(gate, luck)
                self.dealt_with.add(gate["id"])

    def unsettled(self):
        """The plans that have yet to end, or to come to rest at a gate in somebody's inbox."""
        dealt_with = set(self.dealt_with)
        gates = self.cluster.items("/gates?state=open")
        left = {gate["plan_id"] for gate in gates if gate["id"] in dealt_with}
        fresh = {gate["plan_id"] for gate in gates if gate["id"] not in dealt_with}
        states = ("running", "needs_replan", "awaiting_acceptance")
        return [
            plan
            for state in states
            for plan in self.cluster.items(f"/plans?state={state}")
            if plan["plan_id"] not in left - fresh or any(_is_moving(step) for step in plan["steps"])
        ]

    def _luck(self, *about):
        return random.Random(f"{self.seed} {about}")

    def _submit(self, plan_id):
        def write(tool, after, amount):
            return step(tool, tool, after, args={"ref": f"{plan_id}/{tool}", "amount": amount})

        steps = [
            step("order", "order", args={"id": plan_id}),
            write("charge", ["order"], "${steps.order.total}"),
            write("reserve", ["order"], 1),
            write("refund", ["order"], 5),
            write("mail", ["charge"], 1),
            write("ship", ["charge", "reserve"], 1),
        ]
        is_tipped = len(self.plans) % 2 == 0
        steps += [
            step(f"tip{n}", "tip", ["order", "reserve"], args={"ref": f"{plan_id}/tip{n}", "amount": n})
            for n in TIPS
            if is_tipped
        ]
        answer = self.ask("agent", "POST", "/plans", {"plan_id": plan_id, "goal": "Fill an order", "steps": steps})
        assert answer.status_code == 201, answer.text
        self.plans[plan_id] = {step["id"]: step for step in steps}
        if is_tipped:
            bounds = {"ref": {"under": plan_id}, "amount": {"min": 0, "max": max(TIPS)}}
            terms = {"tool": "tip", "args": bounds, "expires": "1h", **self._luck(plan_id).choice(LIMITS)}
            if len(self.plans) % 4 == 1:  # the tips of all its plans then race for it
                terms |= {"standing": True, "args": bounds | {"ref": {"any": True}}, **STANDING_LIMITS}
            answer = self.ask("agent", "POST", f"/plans/{plan_id}/allowances", terms)
            assert answer.status_code in (201, 409), answer.text
        if not self.calm and self._luck(plan_id).random() < 0.25:
            self._to_change.append(plan_id)

    def _say(self, plan_id):
        """Send the plan's next message with its last, as a client does that cannot tell what arrived."""
        said = self.said.setdefault(plan_id, [])
        if len(said) < MESSAGES_IN_A_PLAN:
            message = {"id": str(len(said)), "role": "user", "text": f"Any news of {plan_id}? ({len(said)})"}
            answer = self.ask("agent", "POST", f"/plans/{plan_id}/messages", {"messages": [*said[-1:], message]})
            assert answer.status_code in (200, 409), answer.text
            if answer.status_code == 200:
                said.append(message)

    def _replan(self, plan, *also):
        plan_id, version = plan["plan_id"], plan["version"]
        failed = [step["id"] for step in plan["steps"] if step["state"] == "failed" and step["id"] != "order"]
        changed = [
            {**self.plans[plan_id][id], "args": {"ref": f"{plan_id}/{id}", "amount": 100 + version}}
            for id in sorted({*failed, *also})
        ]
        body = {
            "base_version": version,
            "why": "Another amount may do",
            "resolves": [trigger["id"] for trigger in plan["triggers"]],
            "patch": [{"op": "replace", "step": step} for step in changed],
        }
        answer = self.ask("agent", "POST", f"/plans/{plan_id}/versions", body)
        assert answer.status_code in (201, 409) or answer.json()["code"] == "resolves_required", answer.text

    def _judge(self, gate, luck):
        may_object = gate["kind"] == "step" and not self.calm
        choice = luck.choices(["approve", "reject", "edit"], [8, 1, 1])[0] if may_object else "approve"
        people = luck.sample(REVIEWERS, 2)
        if choice == "edit":
            body = {"digest": gate["digest"], "args": {"amount": luck.randint(200, 999)}, "comment": "As agreed"}
            if self.ask(people[0], "POST", f"/gates/{gate['id']}/edit", body).status_code == 201:
                self.acknowledged.append(Decision(gate["plan_id"], gate["id"], people[0], choice))
                return
            choice = "approve"
        quorum = max(requirement["quorum"] for requirement in gate["requires"])
        for person in people[: quorum if choice == "approve" else 1]:
            self._decide(gate, person, choice)

    def _settle_doubt(self, gate, luck):
        """Look the call up at the bank, as a person would. A few are left, to end the drill with doubts open."""
        if self.bank.effects(gate["preview"]["args"]["ref"]) and len(self.plans) > 10 and luck.random() < 0.1:
            return
        effects = self.ask("admin", "GET", f"/plans/{gate['plan_id']}").json()["effects"]
        args = gate["preview"]["args"]
        made = sum(call.args == args for call in self.bank.effects(args["ref"]))
        happened = made > sum(effect["args"] == args for effect in effects)
        self._decide(gate, luck.choice(REVIEWERS), "approve" if happened else "reject")

    def _decide(self, gate, person, choice):
        body = {"decision": choice, "digest": gate["digest"], "comment": "Checked"}
        answer = self.ask(person, "POST", f"/gates/{gate['id']}/decisions", body)
        assert answer.status_code in (200, 409), answer.text
        if answer.status_code == 200:
            self.acknowledged.append(Decision(gate["plan_id"], gate["id"], person, choice))


def _is_moving(step):
    return step["state"] in ("ready", "running", "waiting")
