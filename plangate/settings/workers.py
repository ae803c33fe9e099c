import ssl

from plangate.settings.installation import env
from plangate.settings.variables import whole_number

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or "memory://localhost/"
EMBEDDED_BROKER = CELERY_BROKER_URL.startswith("memory:")
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "socket_connect_timeout": 3,
    "socket_timeout": 3,
    "socket_keepalive": True,
    "ack_emulation": False,  # a task that a dead worker took need not come back
}
# Left to itself, Celery takes any certificate from Redis, and one for any name from RabbitMQ.
CELERY_BROKER_USE_SSL = {
    "rediss": {"ssl_cert_reqs": ssl.CERT_REQUIRED},
    "amqps": {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": None},  # None stands for the address's host
}.get(CELERY_BROKER_URL.partition("://")[0].lower(), False)
CELERY_TASK_DEFAULT_QUEUE = "plangate"  # a worker discards the tasks that it does not know
CELERY_BROKER_CONNECTION_MAX_RETRIES = None  # a worker waits for its broker for ever
CELERY_BROKER_CHANNEL_ERROR_RETRY = True
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_CONCURRENCY = whole_number("PLANGATE_CONCURRENCY", 128)
