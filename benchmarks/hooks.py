"""What the hooks add to a call that needs no person, under the template policy. Run `python -m benchmarks.hooks`."""

import json
import subprocess
import sys
from itertools import count
from pathlib import Path
from statistics import median

import httpx

from benchmarks.report import milliseconds, report
from benchmarks.servers import serving
from plangate.examples.assistant import policy_for
from tests.client.parts import AGENT, environment

CALLS = {"Read": {"file_path": "/project/app.py"}, "Bash": {"command": "git status && ls src"}}
WARM_UP = 5

_ids = count()


def measure(auth_method, send, calls, target):
    """An assistant waits for each of its hooks: one before the call, one after it, and one after its batch."""
    for tool, args in CALLS.items():
        times = []
        for _ in range(WARM_UP + calls):
            use = {"tool_name": tool, "tool_input": args, "tool_use_id": f"toolu_{next(_ids)}"}
            events = {"PreToolUse": use, "PostToolUse": use | {"tool_response": "x = 1\n" * 200}}
            events["PostToolBatch"] = {"tool_calls": [events["PostToolUse"]]}
            bodies = [
                {"session_id": auth_method, "cwd": "/project", "hook_event_name": name, **fields}
                for name, fields in events.items()
            ]
            times.append([milliseconds(send, body) for body in bodies])
        before, after, batch = map(median, zip(*times[WARM_UP:], strict=True))
        report(f"{auth_method}: before a {tool} call", before, "ms", target=target)
        report(f"{auth_method}: before and after a {tool} call", before + after, "ms", target=target)
        report(f"{auth_method}: after a batch of one {tool} call", batch, "ms")


def main(calls):
    with serving() as server, httpx.Client(base_url=server.url, trust_env=False) as http:
        (path := Path(server.home) / "policy.yaml").write_text(policy_for("agent"))
        server.cli("policy", "apply", str(path))
        http.headers["Authorization"] = f"Bearer {server.tokens['agent']}"

        def post(body):
            assert http.post("/api/v1/hooks/claude-code", json=body).json() == {}

        def run(body):
            command, options = [AGENT, "hook", "claude-code"], {"capture_output": True, "text": True}
            assert not subprocess.run(
                command, input=json.dumps(body), env=environment(server), check=True, **options
            ).stdout

        measure("the HTTP hook", post, calls, 30)
        measure("the command", run, max(calls // 5, 1), 150)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
