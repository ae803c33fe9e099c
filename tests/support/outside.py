"""The outside world: an HTTP service that remembers every call."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Outside(ThreadingHTTPServer):
    """`answers[path]` is `(status, body)` with optional headers, a function of the call, or None to hang up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.answers = [], {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def url(self, path):
        return f"http://127.0.0.1:{self.server_port}{path}"

    def tool(self, path, risk="read", answer=(200, {}), **fields):
        self.answers[path] = answer
        return {"risk": risk, "run": {"http": {"url": self.url(path)}}, **fields}

    def calls_to(self, path):
        return [call for call in self.calls if call.path == path]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        call = SimpleNamespace(path=self.path, raw=raw, args=json.loads(raw), headers=self.headers, at=time.monotonic())
        self.server.calls.append(call)
        answer = self.server.answers.get(self.path, (200, {}))
        if answer := answer(call) if callable(answer) else answer:
            status, body, *headers = answer
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            for name, value in {"Location": "/elsewhere", **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
