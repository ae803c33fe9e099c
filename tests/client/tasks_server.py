"""An MCP server that takes every call as a task. A call's `answer` is what it says of that task when asked."""

import json
import sys

for line in sys.stdin:
    asked = json.loads(line)
    if asked["method"] == "tools/call":
        answer, task = asked["params"]["arguments"]["answer"], {"taskId": "t", "status": "working"}
        result = {"task": task} if "task" in asked["params"] else {"resultType": "task", **task}
    else:
        result = answer
    print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
