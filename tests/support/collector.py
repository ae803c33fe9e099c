"""An OTLP receiver over HTTP, which keeps what it takes."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Collector(ThreadingHTTPServer):
    """It answers with `status`, or with None never."""

    daemon_threads, block_on_close = True, False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.status = f"http://127.0.0.1:{self.server_port}", 200
        self.spans, self.logs, self.bodies, self.closing = [], [], [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def take(self, path, body):
        if path == "/v1/traces":
            for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.spans += [_item(span, group) for scope in group.scope_spans for span in scope.spans]
        elif path == "/v1/logs":
            for group in ExportLogsServiceRequest.FromString(body).resource_logs:
                self.logs += [_item(log, group) for scope in group.scope_logs for log in scope.log_records]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.bodies.append(body)
        if status is None:
            self.server.closing.wait()
            return
        if status == 200:
            self.server.take(self.path, body)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def _item(message, group):
    return SimpleNamespace(proto=message, attributes=_mapping(message), resource=_mapping(group.resource))


def _mapping(message):
    return {each.key: _value(each.value) for each in message.attributes}


def _value(any_value):
    value = getattr(any_value, kind := any_value.WhichOneof("value"))
    return [_value(each) for each in value.values] if kind == "array_value" else value
