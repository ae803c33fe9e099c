"""Whether the broker in `CELERY_BROKER_URL` will do. No message here shows its password."""

import ssl
from importlib.util import find_spec

from django.conf import settings
from django.db import connection

from plangate.celery import app
from plangate.home import StartError


def require_usable() -> None:
    """What a server needs. It starts while its broker is down, because people can still decide."""
    if settings.EMBEDDED_BROKER:
        return
    url = settings.CELERY_BROKER_URL
    if url.lower().startswith("sentinel"):
        raise StartError(
            "CELERY_BROKER_URL names Redis Sentinel, which Plangate cannot use. Give one address that leads to the "
            "primary, such as redis://HOST:6379/0."
        )
    if url.startswith("redis") and not find_spec("redis"):
        raise StartError("CELERY_BROKER_URL names Redis, which needs an extra: pip install 'plangate[redis]'.")
    try:
        is_broker = "://" in url and app.connection_for_write().transport.driver_type in ("redis", "amqp")
    except Exception:  # never quoted: a malformed address puts its password in the wrong part
        is_broker = False
    if not is_broker:
        raise StartError("CELERY_BROKER_URL is not the address of Redis or RabbitMQ, such as redis://HOST:6379/0.")
    if connection.vendor != "postgresql":
        raise StartError(
            "A broker in CELERY_BROKER_URL needs PostgreSQL in DATABASE_URL, because SQLite serves one process. "
            "Set both, or neither."
        )


def require_reachable() -> None:
    """What a worker needs."""
    if settings.EMBEDDED_BROKER:
        raise StartError(
            "A worker needs a real broker in CELERY_BROKER_URL. Without one, `plangate serve` does its work."
        )
    require_usable()
    with app.connection_for_write() as broker:
        try:
            broker.ensure_connection(max_retries=0)
        except Exception as error:  # each transport has errors of its own
            cause = str(error).replace(broker.password, "[hidden]") if broker.password else str(error)
            raise StartError(f"The broker in CELERY_BROKER_URL cannot be used: {cause}") from None


def trusts_any_certificate() -> bool:
    options = app.connection_for_write().ssl or {}
    return options.get("ssl_cert_reqs") == ssl.CERT_NONE or options.get("ssl_check_hostname") is False
