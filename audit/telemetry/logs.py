"""Audit's records as log records, for a SIEM."""

from datetime import datetime
from functools import cache
from typing import Any

from django.conf import settings
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, LogRecordExportResult, SimpleLogRecordProcessor

from audit.models import Indexed, Record
from audit.search import as_json
from audit.telemetry import attributes
from audit.telemetry.cursors import Item, send_unsent

_WARNINGS = (Record.Outcome.UNAPPROVED, Record.Outcome.OBJECTED, Record.Outcome.REFUSED)
_FIELDS = ("version", "seq", "digest", "reasons", "via", "vouchers", "authority", "approvers", "outcome", "url")

_exporter = cache(OTLPLogExporter)


def export() -> datetime | None:
    """A timer."""
    return send_unsent("logs", _read, _send)


def _read(indexed: Indexed, after: int, most: int) -> list[Item[Record]]:
    records = indexed.plan.records.filter(seq__gt=after, seq__lte=indexed.seq).select_related("event")
    return [Item(record.seq, record) for record in records.order_by("seq")[:most]]


def _send(records: list[Record]) -> bool:
    """Not through a batching processor, which drops what the collector does not take."""
    finished = InMemoryLogRecordExporter()
    provider = LoggerProvider(attributes.resource(), shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(finished))
    logger = provider.get_logger(attributes.SCOPE)
    for record in records:
        severity = SeverityNumber.WARN if record.outcome in _WARNINGS else SeverityNumber.INFO
        logger.emit(
            event_name="plangate.audit",
            timestamp=attributes.nanoseconds(record.at),
            context=attributes.context_of(record.traceparent),
            severity_number=severity,
            severity_text=severity.name,
            body=str(record),
            attributes=attributes.fit_to_send({"log.record.uid": record.event.hash, **_attributes(record)}),
        )
    return _exporter().export(finished.get_finished_logs()) == LogRecordExportResult.SUCCESS


def _attributes(record: Record) -> dict[str, Any]:
    fields = as_json(record)
    told = {
        **attributes.of_plan(record.plan),
        **{f"plangate.{name}": fields[name] for name in _FIELDS},
        "user.name": record.actor,
        "gen_ai.tool.name": record.tool,
        "plangate.step.id": record.step,
        "plangate.gate.id": record.gate,
    }
    content = {
        "gen_ai.tool.call.arguments": record.args,
        "plangate.summary": record.summary,
        "plangate.comment": record.comment,
    }
    return told | (content if "logs" in settings.PLANGATE_TELEMETRY.with_content else {})
