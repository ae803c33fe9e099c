"""OpenTelemetry's own variables: see docs/guides/operating.md.

A platform may set them for every program that it runs, so those that cannot be followed stop nothing.
"""

import os
from importlib.util import find_spec

from audit.telemetry.config import Config

_SIGNALS = ("traces", "logs")
_CONTENT = {"true": _SIGNALS, "span_and_event": _SIGNALS, "span_only": ("traces",), "event_only": ("logs",)}
_PROTOCOL = "http/protobuf"
_NEEDS = ("opentelemetry.sdk.logs", "opentelemetry.exporter.otlp.proto.http")


def _config() -> Config:
    if _value("OTEL_SDK_DISABLED") == "true" or not (wanted := list(filter(_is_wanted, _SIGNALS))):
        return Config()
    if not all(map(_is_installed, _NEEDS)):
        return Config(faults=("An OTLP endpoint is set, and nothing is sent. Install the extra: plangate[otel].",))
    others = {signal: protocol for signal in wanted if (protocol := _otlp(signal, "PROTOCOL")) not in ("", _PROTOCOL)}
    delay = _value("OTEL_BSP_SCHEDULE_DELAY")
    return Config(
        signals=tuple(signal for signal in wanted if signal not in others),
        with_content=_CONTENT.get(_value("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"), ()),
        seconds_between=max(int(delay), 100) / 1000 if delay.isdecimal() else Config.seconds_between,
        faults=tuple(
            f"No {signal} are sent, because their protocol is set to '{protocol}'. Plangate speaks {_PROTOCOL}."
            for signal, protocol in others.items()
        ),
    )


def _is_wanted(signal: str) -> bool:
    exporters = (_value(f"OTEL_{signal.upper()}_EXPORTER") or "otlp").replace(" ", "").split(",")
    return "otlp" in exporters and bool(_otlp(signal, "ENDPOINT"))


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # of a package above it
        return False


def _otlp(signal: str, name: str) -> str:
    return _value(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}") or _value(f"OTEL_EXPORTER_OTLP_{name}")


def _value(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


PLANGATE_TELEMETRY = _config()
