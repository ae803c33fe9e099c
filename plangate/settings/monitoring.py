from django.core.exceptions import ImproperlyConfigured

from plangate.monitoring.logs import OWN_LOGGERS
from plangate.settings.installation import env


def _choice(name: str, default: str, *others: str) -> str:
    chosen: str = (env.str(name, "") or default).lower()
    if chosen not in (default, *others):
        raise ImproperlyConfigured(f"{name} is '{chosen}', and must be one of: {', '.join((default, *others))}.")
    return chosen


_level = _choice("PLANGATE_LOG_LEVEL", "warning", "debug", "info", "error").upper()

LOGGING_CONFIG = "plangate.monitoring.logs.configure"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"text": {"()": "plangate.monitoring.logs.Text"}, "json": {"()": "plangate.monitoring.logs.Json"}},
    "handlers": {
        "console": {"class": "logging.StreamHandler", "formatter": _choice("PLANGATE_LOG_FORMAT", "text", "json")}
    },
    # Libraries stay at warnings whatever the level: below that they narrate each request and message.
    "root": {"handlers": ["console"], "level": "ERROR" if _level == "ERROR" else "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "axes": {"level": "ERROR"},
        **{name: {"level": _level} for name in OWN_LOGGERS},
    },
}
