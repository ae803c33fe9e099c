"""What the hooks make an assistant wait for a call that needs no person, under the template policy.

Run `python -m benchmarks.hooks [CHECKOUT ...]`. The hooks are those that each checkout's `connect` writes.
"""

import json
import subprocess
from contextlib import ExitStack
from itertools import count
from statistics import median

import httpx

from benchmarks.report import milliseconds, report
from benchmarks.servers import checkouts, serving

CALLS = {"Read": {"file_path": "/project/app.py"}, "Bash": {"command": "git status && ls src"}}
EVENTS = ("PreToolUse", "PostToolUse", "PostToolBatch")
WARM_UP, ROUNDS = 3, 25

_ids = count()


class Assistant:
    def __init__(self, server, *options):
        (policy := server.home / "policy.yaml").write_text(server.cli("policy", "template", "--agent", "agent").stdout)
        server.cli("policy", "apply", policy)
        self.name = f"{server.checkout.name}, {'HTTP' if options else 'command'}"
        self.env = {"PLANGATE_URL": server.url, "PLANGATE_TOKEN": server.tokens["agent"], "HOME": str(server.home)}
        connect = [server.checkout / ".venv/bin/plangate-agent", "connect", "claude-code", *(options or ["--command"])]
        subprocess.run(connect, cwd=server.home, env=self.env, check=True, capture_output=True)
        hooks = json.loads((server.home / ".claude/settings.json").read_text())["hooks"]
        self.hooks = {event: hooks[event][0]["hooks"][0] for event in EVENTS}
        self.http = httpx.Client(headers={"Authorization": f"Bearer {server.tokens['agent']}"}, trust_env=False)

    def call(self, tool):
        """The milliseconds that each event's hook takes."""
        use = {"tool_name": tool, "tool_input": CALLS[tool], "tool_use_id": f"toolu_{next(_ids)}"}
        done = use | {"tool_response": "x = 1\n" * 200}
        return [
            milliseconds(self._fire, {"session_id": self.name, "cwd": "/project", "hook_event_name": event, **fields})
            for event, fields in zip(EVENTS, (use, done, {"tool_calls": [done]}), strict=True)
        ]

    def _fire(self, body):
        hook = self.hooks[body["hook_event_name"]]
        if hook["type"] == "http":
            assert self.http.post(hook["url"], json=body).json() == {}
        else:
            assert not subprocess.check_output(
                hook["command"], shell=True, input=json.dumps(body).encode(), env=self.env
            )


def main():
    with ExitStack() as servers:
        assistants = [Assistant(servers.enter_context(serving(checkout=each))) for each in checkouts()]
        assistants.append(Assistant(servers.enter_context(serving()), "--http"))
        for tool in CALLS:
            rounds = [[assistant.call(tool) for assistant in assistants] for _ in range(WARM_UP + ROUNDS)]
            for assistant, calls in zip(assistants, zip(*rounds[WARM_UP:], strict=True), strict=True):
                times = dict(zip(EVENTS, map(median, zip(*calls, strict=True)), strict=True))
                waited = sum(time for event, time in times.items() if not assistant.hooks[event].get("async"))
                parts = {event: round(time, 1) for event, time in times.items()}
                report(f"{assistant.name}: waited for a {tool} call", waited, "ms", **parts)


if __name__ == "__main__":
    main()
