"""The caller's place in its trace, as the `traceparent` header of W3C Trace Context."""

import os
import sys
from contextvars import ContextVar

received = ContextVar[object]("traceparent", default=None)  # with the message that the MCP proxy is passing on


def trace_headers() -> dict[str, str]:
    """Plangate ignores one that is malformed, so this only keeps out what no header can hold."""
    value = received.get() or _of_current_span() or os.environ.get("TRACEPARENT")
    is_fit = isinstance(value, str) and len(value) < 512 and value.isascii() and value.replace("-", "").isalnum()
    return {"traceparent": str(value)} if is_fit else {}


def _of_current_span() -> str | None:
    # A caller that has not imported OpenTelemetry has no span, and should not pay for the import.
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return None
    span = trace.get_current_span().get_span_context()
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}" if span.is_valid else None
