"""A language model that makes the calls it is handed, one a turn, in Anthropic's protocol or in OpenAI's."""

import json
import re
import threading
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PLAN_FILE = "PLAN_FILE"  # stands for the path that Claude Code names in its prompt


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.calls, self.heard = f"http://127.0.0.1:{self.server_port}", deque(), ""
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def next_call(self, request):
        """`heard` is the whole conversation, as it was last sent. A request with no tools is housekeeping."""
        if not request.get("tools"):
            return None
        self.heard = json.dumps(request.get("messages") or request["input"], ensure_ascii=False)
        return self.calls.popleft() if self.calls else None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        call = self.server.next_call(json.loads(text))
        events = _anthropic(call, text) if "/messages" in self.path else _openai(call)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream)

    def log_message(self, *_):
        pass


def _anthropic(call, request):
    id, usage = uuid.uuid4().hex, {"input_tokens": 1, "output_tokens": 1}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
    if call:
        tool, args = call
        if args.get("file_path") == PLAN_FILE:
            args = args | {"file_path": re.search(r"(/[\w.-]+)+/plans/[\w-]+\.md", request)[0]}
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(args)}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(call):
    id = uuid.uuid4().hex
    if call is None:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Finished."}]}
    elif isinstance(call[1], str):
        item = {"type": "custom_tool_call", "call_id": f"call_{id}", "name": call[0], "input": call[1]}
    else:
        item = {"type": "function_call", "call_id": f"call_{id}", "name": call[0], "arguments": json.dumps(call[1])}
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id}},
    ]
