"""Driving Plangate through its API, in this process or over HTTP alike."""

import itertools
import json

PASSWORD = "a-long-test-password-1"
# Each user is named for its part. `careful` is an agent whose plans are always reviewed.
USERS = {
    "agent": ("agent", []),
    "careful": ("agent", []),
    "viewer": ("viewer", []),
    "reviewer": ("reviewer", []),
    "finance-1": ("reviewer", ["finance"]),
    "finance-2": ("reviewer", ["finance"]),
    "admin": ("admin", []),
}
AMOUNT = {
    "type": "object",
    "required": ["amount"],
    "properties": {"amount": {"type": "number"}, "currency": {"type": "string", "default": "USD"}},
}
TOOLS = {
    "read": {"risk": "read"},
    "write": {"risk": "write"},
    "put": {"risk": "write", "idempotent": True},
    "pay": {"risk": "high", "args_schema": AMOUNT, "summary": "Pay {amount:,.2f} {currency}"},
}

_numbers = itertools.count(10_001)  # above the amounts that tests search for, which would match an id


def policy_text(tools=None, agents=None, **fields):
    agents = {"careful": {"review": "always"}, **(agents or {})}
    return json.dumps({"review": "never", "tools": {**TOOLS, **(tools or {})}, "agents": agents, **fields})


def step(id, tool="read", after=(), **fields):
    return {"id": id, "tool": tool, "depends_on": list(after), **fields}


def pay(id, amount=5, after=(), **fields):
    return step(id, "pay", after, args={"amount": amount}, **fields)


class Api:
    """Subclasses give `tokens`, `request` and `apply_policy`."""

    reader = "viewer"  # who looks at plans for the test

    def send(self, who, method, path, body=None, headers=None):
        """Returns the response. `body` is sent as JSON unless it is bytes."""
        token = {"Authorization": f"Bearer {self.tokens[who]}"} if who else {}
        content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **token, **(headers or {})}
        return self.request(method, f"/api/v1{path}", content, headers)

    def call(self, who, method, path, body=None, status=200, headers=None):
        response = self.send(who, method, path, body, headers)
        assert response.status_code == status, f"{method} {path}: {response.status_code} {response.content[:1000]}"
        return response.json() if response.content else None

    def problems(self, steps, who="agent", **fields):
        return self.call(who, "POST", "/validate", {"goal": "A goal", "steps": steps, **fields})["problems"]

    def submit(self, steps, who="agent", **fields):
        document = {"plan_id": f"plan-{next(_numbers)}", "goal": "A goal", "steps": steps, **fields}
        return PlanDriver(self, self.call(who, "POST", "/plans", document, 201)["plan_id"], who)


class PlanDriver:
    def __init__(self, api, id, owner):
        self.api, self.id, self.owner = api, id, owner

    def get(self, tail=""):
        return self.api.call(self.api.reader, "GET", f"/plans/{self.id}{tail}")

    def post(self, tail, body=None, status=200, who=None):
        return self.api.call(who or self.owner, "POST", f"/plans/{self.id}{tail}", body, status)

    @property
    def state(self):
        return self.get()["state"]

    def states(self, tail=""):
        return {step["id"]: step["state"] for step in self.get(tail)["steps"]}

    def step(self, id):
        return next(step for step in self.get()["steps"] if step["id"] == id)

    def failure(self, id):
        return (self.step(id)["failure"] or {}).get("code")

    def triggers(self):
        return self.get()["triggers"]

    def events(self, type=None):
        return [event for event in self.get("/events?limit=1000")["items"] if type in (None, event["type"])]

    def gates(self, state="open"):
        return self.api.call(self.api.reader, "GET", f"/gates?plan={self.id}&state={state}")["items"]

    def gate(self, step_id=None, kind="step"):
        """The open gate, or None."""
        return next((gate for gate in self.gates() if (gate["step_id"], gate["kind"]) == (step_id, kind)), None)

    def decide(self, gate, decision="approve", who="reviewer", status=200, **fields):
        body = {"decision": decision, "digest": gate["digest"], "comment": "Checked", **fields}
        return self.api.call(who, "POST", f"/gates/{gate['id']}/decisions", body, status)

    def edit(self, gate, args, who="reviewer", status=201):
        body = {"digest": gate["digest"], "args": args, "comment": "Agreed by phone"}
        return self.api.call(who, "POST", f"/gates/{gate['id']}/edit", body, status)

    def revoke(self, gate, who="reviewer", status=200):
        return self.api.call(who, "POST", f"/gates/{gate['id']}/revoke", {"comment": "Wrong customer"}, status)

    def claim(self, step_id=None, **fields):
        """The claim, or None."""
        response = self.api.send(self.owner, "POST", "/claims", {"plan_id": self.id, "step_id": step_id, **fields})
        assert response.status_code in (200, 204), response.content
        return response.json() if response.status_code == 200 else None

    def finish(self, claim, output=None, expect=200, **fields):
        body = {"status": "succeeded", "output": {} if output is None else output, **fields}
        return self.api.call(self.owner, "POST", f"/attempts/{claim['attempt_id']}/result", body, expect)

    def fail(self, claim, kind="business", output=None, expect=200, **failure):
        failure = {"kind": kind, "code": "it_broke", "message": "It broke", **failure}
        return self.finish(claim, output, expect, status="failed", failure=failure)

    def run(self, step_id, output=None, **fields):
        claim = self.claim(step_id)
        assert claim, f"{step_id} cannot be claimed: {self.step(step_id)}"
        self.finish(claim, output, **fields)
        return claim

    def replan(self, *patch, status=201, who=None, **fields):
        """Propose a version that resolves every open trigger."""
        now = self.get()
        resolves = [trigger["id"] for trigger in now["triggers"]]
        body = {"base_version": now["version"] or now["latest_version"], "why": "A reason", "resolves": resolves}
        return self.post("/versions", {**body, **({} if "plan" in fields else {"patch": patch}), **fields}, status, who)
