"""An MCP server with state, written by hand so that it can say what an SDK would not. It speaks the 2025 protocol."""

import json
import os
import sys

ADD = {"type": "object", "required": ["item"], "properties": {"item": {"type": "string"}}}
items = []


def text(value, **more):
    return {"result": {"content": [{"type": "text", "text": value}], **more}}


def add(item):
    items.append(item)
    return text("added")


TOOLS = {
    "add": add,
    "contents": lambda: text(json.dumps({"items": items, "pid": os.getpid()})),
    "half": lambda: text("See you \ud83d"),
    "refuse": lambda: text("No such order", isError=True),
    "throw": lambda: {"error": {"code": -32603, "message": "No such order"}},
}


def answer(method, params):
    if method == "initialize":
        server = {"name": "basket", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}}
    if method == "tools/list":
        tools = [{"name": name, "inputSchema": ADD if name == "add" else {"type": "object"}} for name in TOOLS]
        return {"result": {"tools": tools[2:]} if params.get("cursor") else {"tools": tools[:2], "nextCursor": "2"}}
    if method == "tools/call":
        return TOOLS[params["name"]](**params["arguments"])
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], **answer(request["method"], request.get("params") or {})}
            sys.stdout.write(json.dumps(reply) + "\n")
            sys.stdout.flush()
