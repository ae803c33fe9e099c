"""Waits for people, and the calls that Plangate runs, as spans in the agent's trace.

A span is made from the ledger once it has ended, so no process has to outlive it.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from django.conf import settings
from django.urls import reverse
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import StatusCode

from audit import activity
from audit.models import Indexed
from audit.story import Entry, Story, entries
from audit.telemetry import attributes
from audit.telemetry.cursors import Item, send_unsent
from audit.traces import traceparents
from ledger.append import RUNTIME
from ledger.canonical import canonical
from ledger.models import Event


class Span(NamedTuple):
    name: str
    start: Entry
    end: Entry
    attributes: dict[str, Any]
    content: dict[str, Any]  # attributes that are sent only if the operator asks
    traceparent: str = ""


def export() -> datetime | None:
    """A timer."""
    return send_unsent("traces", _read, _send)


def _read(indexed: Indexed, after: int, most: int) -> list[Item[Span]]:
    plan = indexed.plan
    proposals = Event.objects.filter(stream__name=plan.plan_id, type="version.proposed")
    if not proposals.filter(stored__text__contains='"traceparent":').exists():
        return []
    story = Story(list(entries(plan.plan_id, upto=indexed.seq)))
    parents, items = traceparents(story), []
    for span in (*_waits(story), *_calls(story)):
        if span.end["seq"] > after and (traceparent := parents.get(span.start["seq"])):
            place = {**attributes.of_plan(plan), **_of_step(story, span.start["step"])}
            whole = span._replace(attributes=span.attributes | place, traceparent=traceparent)
            items.append(Item(span.end["seq"], whole))
    return sorted(items, key=lambda item: item.seq)[:most]


def _waits(story: Story) -> Iterator[Span]:
    for wait in activity.waits(story):
        gate, opened = wait.gate, wait.gate.opened["data"]
        told = {
            "gen_ai.tool.name": gate.tool,
            "plangate.gate.id": opened["gate"],
            "plangate.gate.kind": gate.kind,
            "plangate.gate.rules": gate.rules,
            "plangate.gate.deciders": wait.deciders,
            "plangate.outcome": wait.outcome,
            "plangate.url": settings.PLANGATE_URL + reverse("gate", args=[opened["gate"]]),
        }
        args = canonical(gate.call["args"]) if gate.call else None
        content = {"plangate.summary": opened["summary"], "gen_ai.tool.call.arguments": args}
        yield Span(f"wait_for_person {gate.tool or gate.kind}", wait.start, wait.end, told, content)


def _calls(story: Story) -> Iterator[Span]:
    for call in activity.calls(story):
        if call.start and call.start["actor"] == RUNTIME:
            ended = call.end["data"]
            failure = ended.get("failure") or {}
            told = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": call.tool,
                "plangate.attempt": call.start["attempt"],
                "plangate.authority": call.authority,
                "plangate.outcome": call.outcome,
                # Its kind, since a failure's code and message are the tool's own text.
                "error.type": None if call.outcome == "succeeded" else failure.get("kind", "unknown"),
            }
            content = {"gen_ai.tool.call.arguments": canonical(call.start["data"]["args"])}
            if call.outcome == "succeeded":
                content["gen_ai.tool.call.result"] = canonical(ended.get("output"))
            yield Span(f"execute_tool {call.tool}", call.start, call.end, told, content)


def _of_step(story: Story, step: str | None) -> dict[str, Any]:
    return {"plangate.step.id": step, "gen_ai.tool.call.id": story.call_id(step)}


class _Ids(RandomIdGenerator):
    """A span's id comes from the event that ended it, so one that is sent twice is known to be the same."""

    end: Entry

    def generate_span_id(self) -> int:
        return int(self.end["hash"][:16], 16)


def _send(spans: list[Span]) -> bool:
    """Not through a batching processor, which drops what the collector does not take."""
    ids, finished = _Ids(), InMemorySpanExporter()
    provider = TracerProvider(resource=attributes.resource(), id_generator=ids, shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(finished))
    tracer, has_content = provider.get_tracer(attributes.SCOPE), "traces" in settings.PLANGATE_TELEMETRY.with_content
    for span in spans:
        ids.end = span.end
        made = tracer.start_span(
            attributes.cut(span.name),
            attributes.context_of(span.traceparent),
            attributes=attributes.fit_to_send(span.attributes | (span.content if has_content else {})),
            start_time=attributes.nanoseconds(span.start["at"]),
        )
        if span.attributes.get("error.type"):
            made.set_status(StatusCode.ERROR)
        made.end(attributes.nanoseconds(span.end["at"]))
    sampled = finished.get_finished_spans()
    return not sampled or _exporter().export(sampled) == SpanExportResult.SUCCESS


_exporter = cache(OTLPSpanExporter)
