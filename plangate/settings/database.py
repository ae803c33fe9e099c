from typing import Any

from plangate.settings.installation import PLANGATE_HOME, env
from plangate.settings.variables import whole_number

EMBEDDED_DATABASE = not env.str("DATABASE_URL", "")
_database: dict[str, Any] = (
    {"ENGINE": "django.db.backends.sqlite3", "NAME": PLANGATE_HOME / "plangate.sqlite3"}
    if EMBEDDED_DATABASE
    else env.db()
)
if _database["ENGINE"] == "django.db.backends.sqlite3":
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        # A deferred transaction that starts to write fails at once if another has, whatever the timeout.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    }
else:
    _pool = {
        "min_size": 1,
        "max_size": whole_number("PLANGATE_DB_POOL", 20) + 3,  # the three quickest timers each keep one
        "timeout": 10,
        "reconnect_timeout": 1,  # or its back-off would outlast an outage by minutes
    }
    # Without these, a server that vanishes from the network holds its connections for hours.
    _timeouts = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 10_000}
    _database["OPTIONS"] = {**_timeouts, **_database.get("OPTIONS", {}), "pool": _pool}
    _database["CONN_HEALTH_CHECKS"] = True
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
