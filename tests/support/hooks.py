"""An assistant's side of its hooks."""

import itertools
import uuid

from tests.support.api import PlanDriver

STOPPED = "Permission to use Bash with command make has been denied."

_numbers = itertools.count(1)


class Conversation(PlanDriver):
    def __init__(self, api, prompt="Fix the discount", assistant="claude-code", owner="agent", **first):
        super().__init__(api, None, owner)
        self.route, self.session, self.last = f"/hooks/{assistant}", str(uuid.uuid4()), None
        before = self._runs()
        self.hook("UserPromptSubmit", prompt=prompt, **first)
        (self.id,) = self._runs() - before

    def _runs(self):
        return {plan["plan_id"] for plan in self.api.call(self.owner, "GET", "/plans?limit=1000")["items"]}

    def hook(self, event, wait=0, **fields):
        body = {"session_id": self.session, "cwd": "/project", "hook_event_name": event, **fields}
        return self.api.call(self.owner, "POST", f"{self.route}?wait={wait}", body).get("hookSpecificOutput", {})

    def ask(self, tool, args, **fields):
        self.last = {"tool_name": tool, "tool_input": args, "tool_use_id": f"toolu_{next(_numbers)}"}
        return self.hook("PreToolUse", **self.last, **fields)

    def bash(self, command, **fields):
        return self.ask("Bash", {"command": command}, **fields)

    def report(self, event="PostToolUse", **fields):
        return self.hook(event, **self.last, **fields)

    def end_batch(self, response):
        return self.hook("PostToolBatch", tool_calls=[self.last | {"tool_response": response}])

    def waits(self, command, tool="Bash", **fields):
        """If it need not, the call is made."""
        is_held = self.ask(tool, {"command": command}, **fields).get("permissionDecision") == "deny"
        if not is_held:
            self.report()
        return is_held

    def allow(self, tool, **bounds):
        gate = self.post("/allowances", {"tool": tool, "args": bounds, "max_calls": 20, "expires": "1h"}, 201)
        self.decide(gate)
        return gate

    def propose(self, plan, **fields):
        """The decision on a plan."""
        self.last = {"tool_name": "ExitPlanMode", "tool_input": {"plan": plan}}
        return self.hook("PermissionRequest", **self.last, **fields)["decision"]

    def open_gate(self):
        (gate,) = self.gates()
        return gate

    def steps(self):
        return self.get()["steps"]
