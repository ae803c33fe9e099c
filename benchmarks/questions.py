"""How often a person is asked in recorded conversations. Run `python -m benchmarks.questions FILE`.

Each line of the file is a conversation: `{"project": FOLDER, "calls": [{"tool": NAME, "cwd": FOLDER, "input": {}}]}`.
Nothing is run. Under the template's policy, a reviewer approves each question and grants what its gate suggests.
"""

import json
import sys
import uuid
from collections import Counter
from pathlib import Path

from benchmarks.report import report
from benchmarks.servers import serving
from plangate.examples.assistant import policy_for


def questions(server, conversation):
    """The tool of each call that waited."""
    common = {"session_id": str(uuid.uuid4()), "cwd": conversation["project"]}

    def is_held(event, **fields):
        body = {**common, "hook_event_name": event, **fields}
        answer = server.call("agent", "POST", "/hooks/claude-code?wait=0", body).get("hookSpecificOutput", {})
        return "deny" in (answer.get("permissionDecision"), answer.get("decision", {}).get("behavior"))

    is_held("UserPromptSubmit", prompt="Carry on")
    for each in conversation["calls"]:
        call = {"cwd": each["cwd"], "tool_name": each["tool"], "tool_input": each["input"]}
        call["tool_use_id"] = uuid.uuid4().hex
        event = "PermissionRequest" if each["tool"] == "ExitPlanMode" else "PreToolUse"
        if is_held(event, **call):
            for gate in server.call("reviewer", "GET", "/gates?state=open&kind=step")["items"]:
                decision = {"decision": "approve", "digest": gate["digest"], "allow": gate["suggested"]}
                server.call("reviewer", "POST", f"/gates/{gate['id']}/decisions", decision)
                yield each["tool"]
            if is_held(event, **call):  # the policy refuses it
                continue
        is_held("PostToolUse", **call, tool_response={})


def main(path):
    conversations = [json.loads(line) for line in Path(path).read_text().splitlines()]
    with serving() as server:
        (policy := Path(server.home) / "policy.yaml").write_text(policy_for("agent"))
        server.cli("policy", "apply", str(policy))
        asked = Counter(tool for each in conversations for tool in questions(server, each))
        server.cli("verify")
    report("questions", asked.total(), "gates", calls=sum(len(each["calls"]) for each in conversations), by_tool=asked)


if __name__ == "__main__":
    main(sys.argv[1])
