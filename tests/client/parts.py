import contextvars
import os
import sys
import threading
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.api import PlanDriver
from tests.support.services import until

AGENT = Path(sys.executable).with_name("plangate-agent")


def environment(server):
    return {**os.environ, "PLANGATE_URL": server.url, "PLANGATE_TOKEN": server.tokens["agent"]}


def aside(function, *args, **kwargs):
    """Call it in another thread, in the current run."""
    future, context = Future(), contextvars.copy_context()

    def call():
        try:
            future.set_result(context.run(function, *args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def driver(server, plan_id):
    return PlanDriver(server, plan_id, "agent")


def gates(server, plan_id=None, state=None):
    query = "".join(f"&{name}={value}" for name, value in {"plan": plan_id, "state": state}.items() if value)
    return server.call("viewer", "GET", f"/gates?limit=1000{query}")["items"]


def open_gate(server, plan_id=None, **args):
    """Wait for an open gate, on a call with these arguments if any are given."""

    def fitting():
        found = gates(server, plan_id, "open")
        return next((gate for gate in found if args.items() <= gate["preview"].get("args", {}).items()), None)

    return until(fitting, 60)


def decide(server, gate, decision="approve", comment="Checked"):
    driver(server, gate["plan_id"]).decide(gate, decision, comment=comment)


def comment(server, plan_id, text, step_id=None):
    plan = driver(server, plan_id)
    plan.post(f"/versions/{plan.get()['version']}/comments", {"text": text, "step_id": step_id}, 201, "reviewer")


def edit_and_approve(server, gate, **args):
    decide(server, driver(server, gate["plan_id"]).edit(gate, args))


class Relay(ThreadingHTTPServer):
    """Passes requests on to Plangate. `spoil[ending]` lists what to send in place of the next answers to such a path.

    None hangs up, and a function gets the real body.
    """

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.target, self.spoil, self.url = server, {}, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Relaying(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.target.request(self.command, self.path, content, dict(self.headers))
        body = answer.content
        for ending, spoilers in self.server.spoil.items():
            if self.path.endswith(ending) and spoilers:
                if (spoiler := spoilers.pop(0)) is None:
                    return
                body = spoiler(body)
        self.send_response(answer.status_code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass
