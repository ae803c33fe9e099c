"""What an assistant's calls store on SQLite, with Audit's index. Run `python -m benchmarks.storage [CHECKOUT ...]`."""

import base64
import random
import uuid

from benchmarks.report import report
from benchmarks.servers import bytes_stored, checkouts, index_audit, serving

READS, WRITES, FILE_BYTES = 100, 10, 200_000


def hook(server, event, **fields):
    body = {"hook_event_name": event, "session_id": "one", "cwd": "/project", **fields}
    return server.call("agent", "POST", "/hooks/claude-code?wait=0", body)


def use(tool, **args):
    return {"tool_name": tool, "tool_input": args, "tool_use_id": f"toolu_{uuid.uuid4().hex}"}


def make(server, call):
    assert hook(server, "PreToolUse", **call).get("hookSpecificOutput", {}).get("permissionDecision") != "deny"
    hook(server, "PostToolUse", tool_response={"ok": True}, **call)
    hook(server, "PostToolBatch", tool_calls=[call])


def read(server, number):
    make(server, use("read", path=f"src/{number}.py"))


def write(server, number):
    """Its text is random, so that no compression could hide a copy."""
    args = {"amount": number, "content": base64.b64encode(random.randbytes(FILE_BYTES * 3 // 4)).decode()}
    hook(server, "PreToolUse", **use("pay", **args))
    (gate,) = server.call("reviewer", "GET", "/gates?state=open")["items"]
    server.call("reviewer", "POST", f"/gates/{gate['id']}/decisions", {"decision": "approve", "digest": gate["digest"]})
    make(server, use("pay", **args))


def bytes_for_each(server, action, times):
    """By table."""
    before = bytes_stored(server)
    for number in range(times):
        action(server, number)
    index_audit(server)
    return {table: round(size / times) for table, size in (bytes_stored(server) - before).most_common()}


if __name__ == "__main__":
    for checkout in checkouts():
        with serving(checkout=checkout) as server:
            bytes_for_each(server, read, 60)  # an addition to a short run also lists the steps that it keeps
            reads, writes = bytes_for_each(server, read, READS), bytes_for_each(server, write, WRITES)
        report("a read", sum(reads.values()), "bytes", target=5000, tables=reads, checkout=checkout.name)
        report("an approved write", sum(writes.values()) / FILE_BYTES, "copies", target=3, checkout=checkout.name)
