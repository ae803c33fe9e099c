"""Telemetry from real servers, and from the Python client."""

import signal
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider

from plangate_client import Client
from tests.support.api import PlanDriver
from tests.support.collector import Collector
from tests.support.services import until

pytestmark = pytest.mark.slow


def test_a_wait_that_outlasts_its_server_is_one_span_and_a_collector_that_hangs_delays_nothing(new_server, outside):
    with Collector() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "200"}
        server = new_server(env=env | {"OTEL_SERVICE_NAME": "gates", "OTEL_EXPORTER_OTLP_TIMEOUT": "600"}).populate()
        server.apply_policy(tools={"send": outside.tool("/send", "high")})
        run, tracer = PlanDriver(server, "run", "agent"), TracerProvider().get_tracer("agent")
        with Client(server.url, server.tokens["agent"]) as client, tracer.start_as_current_span("turn") as turn:
            client.ask("send", {}, call_id="1", plan_id="run")
        server.kill()
        server.start()
        run.decide(run.gates()[0])
        until(lambda: len(collector.spans) == len(collector.logs) == 2, 30)
        assert [span.proto.name for span in collector.spans] == ["wait_for_person send", "execute_tool send"]
        parent = turn.get_span_context()
        for span in collector.spans:
            ids = int.from_bytes(span.proto.trace_id), int.from_bytes(span.proto.parent_span_id)
            assert (*ids, span.resource["service.name"]) == (parent.trace_id, parent.span_id, "gates")

        collector.status, answered = None, len(collector.bodies)
        for number in (2, 3):
            body = {"tool": "send", "args": {"n": number}, "call_id": str(number), "plan_id": "run"}
            run.decide(server.call("agent", "POST", "/calls", body)["gate"])
            until(lambda number=number: len(outside.calls) == number and len(collector.bodies) > answered, 30)
        for process in (server.process, *server.workers):
            process.send_signal(signal.SIGTERM)
            process.wait(60)  # while an export has ten minutes left
        assert (len(collector.spans), len(collector.logs)) == (2, 2)


@pytest.mark.once
def test_without_the_variables_opentelemetry_is_not_imported(tmp_path):
    program = """if True:
        import sys, django
        django.setup()
        import plangate.urls, plangate_client._connection as client
        from django.apps import apps
        from django.utils.module_loading import import_string
        [import_string(path) for app in apps.get_app_configs() for path in getattr(app, "timers", ())]
        assert client.trace_headers() == {}
        assert not [name for name in sys.modules if name.startswith("opentelemetry")]
    """
    env = {"PLANGATE_HOME": str(tmp_path), "DJANGO_SETTINGS_MODULE": "plangate.settings"}
    subprocess.run([sys.executable, "-c", program], env=env, check=True, timeout=120)
