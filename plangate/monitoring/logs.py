"""Log lines that hold no secret and no tool's arguments.

No list of what to hide could be complete, so this goes the other way: only Plangate's own words get through. The
values in other code's messages, and the message of every exception, are left out.
"""

import json
import logging
import logging.config
import os
import re
import threading
import traceback
from datetime import UTC, datetime
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from plangate.monitoring.passwords import without_passwords

OWN_LOGGERS = ("accounts", "approvals", "audit", "ledger", "plangate", "plans")

_PLACEHOLDER = re.compile(r"%(\(\w+\))?[-#+ .\d]*[a-z]")
_BARE = re.compile(r"[\w./:<>@+-]+", re.ASCII)


def configure(settings: dict[str, Any]) -> None:
    """Django's `LOGGING_CONFIG`. It also takes in what Python would print past the log."""
    logging.config.dictConfig(settings)
    logging.captureWarnings(True)
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = _log_thread_failure


class Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{self.formatTime(record)} {record.levelname} {record.name}: {_message(record)}"
        pairs = (f" {name}={_word(value)}" for name, value in _fields(record).items() if value is not None)
        return "\n".join(filter(None, [line + "".join(pairs), _traceback(record)]))


class Json(JsonFormatter):
    def add_fields(self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]) -> None:
        """Not the parent's, which takes every `extra`: Celery puts arguments there, and Django the request."""
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        log_data.update(time=time, level=record.levelname, logger=record.name, message=_message(record))
        log_data.update(_fields(record))
        if trace := _traceback(record):
            log_data["exception"] = trace


def _is_own(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] in OWN_LOGGERS


def _message(record: logging.LogRecord) -> str:
    if _is_own(record):
        return without_passwords(record.getMessage()) if record.args else str(record.msg)
    # With no arguments, the values may have been formatted into the message already.
    if record.args and isinstance(record.msg, str):
        return " ".join(_PLACEHOLDER.sub("...", record.msg).split())
    return "(text left out)"


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return getattr(record, "fields", {}) if _is_own(record) else {"source": f"{record.pathname}:{record.lineno}"}


def _word(value: object) -> str:
    return str(value) if _BARE.fullmatch(str(value)) else json.dumps(value)


def _traceback(record: logging.LogRecord) -> str:
    """Each exception of the chain, the first cause first, with its frames and its kind."""
    error = record.exc_info[1] if record.exc_info else None
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.insert(0, error)
        error = error.__cause__ or error.__context__
    return "\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(link.__traceback__))}{_kind(link)}"
        for link in chain
    )


def _kind(error: BaseException) -> str:
    """The class, which for psycopg names the condition, and any code that SQLite or the system gave."""
    kind = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    number = error.errno if isinstance(error, OSError) else None
    code = os.strerror(number) if isinstance(number, int) else getattr(error, "sqlite_errorname", None)
    return f"{kind}: {code}" if code else kind


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not SystemExit:
        logging.getLogger(__name__).error("A thread failed", exc_info=failure.exc_value)
