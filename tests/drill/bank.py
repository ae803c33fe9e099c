"""The outside service. It logs every write that it is asked for, and is slow and unreliable on purpose."""

import random
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.support.outside import Outside

WRITES = {
    "charge": {"risk": "high"},
    "refund": {"risk": "high", "idempotent": True},
    "reserve": {"risk": "write", "idempotent": True},
    "mail": {"risk": "write"},
    "tip": {"risk": "high", "allowances": {"max_calls": 10, "expires": "1h", "standing": "1h"}},
    "ship": {"risk": "high"},  # the agent makes this call itself
}
LARGE = 800  # a charge of more needs two people
FATES = {"works": 88, "hangs up": 4, "busy": 5, "refuses": 3}


@dataclass(frozen=True)
class Call:
    tool: str
    args: dict
    key: str
    at: datetime
    had_effect: bool

    @property
    def ref(self):
        """`PLAN/STEP`."""
        return self.args["ref"]

    @property
    def approvals_needed(self):
        return 2 if self.tool == "charge" and self.args["amount"] > LARGE else int(WRITES[self.tool]["risk"] == "high")


class Bank(Outside):
    def __init__(self, seed, calm):
        super().__init__()
        self.seed, self.calm, self.log, self._lock = seed, calm, [], threading.Lock()
        self.answers = {f"/{tool}": self._write for tool in WRITES} | {"/order": self._read}

    def policy(self):
        http = {"statuses": {503: "retryable"}}  # this bank is busy only before it acts
        tools = {name: {**own, "run": {"http": {"url": self.url(f"/{name}"), **http}}} for name, own in WRITES.items()}
        tools["order"] = {"risk": "read", "run": {"http": {"url": self.url("/order")}}}
        tools["charge"]["context"] = {"order": {"tool": "order", "args": {"id": "${args.ref}"}}}
        tools["reserve"]["resources"] = ["stock"]
        del tools["ship"]["run"]
        large = {"id": "large", "tool": "charge", "when": f"args.amount > {LARGE}", "require": {"quorum": 2}}
        return {"tools": tools, "rules": [large], "resources": {"stock": 3}}

    def effects(self, ref):
        return [call for call in self.log if call.ref == ref and call.had_effect]

    def handle_error(self, request, address):
        """Callers are killed in mid-request all the time."""

    def _read(self, request):
        return 200, {"total": random.Random(f"{self.seed} {request.args}").randint(10, 1000)}

    def _write(self, request):
        tool, key, ref = request.path[1:], request.headers["Idempotency-Key"], request.args["ref"]
        with self._lock:
            luck = random.Random(f"{self.seed} {ref} {sum(call.ref == ref for call in self.log)}")
            is_done = WRITES[tool].get("idempotent") and any(call.key == key for call in self.effects(ref))
            fate = "works" if is_done or self.calm else luck.choices(list(FATES), FATES.values())[0]
            had_effect = not is_done and fate in ("works", "hangs up")
            self.log.append(Call(tool, request.args, key, datetime.now(UTC), had_effect))
        time.sleep(luck.choice([0, 0, 0.1, 0.5]))
        return {"works": (200, {"done": ref}), "hangs up": None, "busy": (503, {}), "refuses": (402, {})}[fate]
