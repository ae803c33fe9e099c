"""How many requests a token may make."""

import logging
import math
import threading
import time
from functools import cache

from django.conf import settings
from limits import RateLimitItemPerSecond
from limits.errors import StorageError
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import FixedWindowRateLimiter

_REDIS_TIMEOUT = 0.2
_REDIS_REST = 10

logger = logging.getLogger(__name__)


class RateLimited(Exception):
    def __init__(self, amount: int, seconds: int, retry_after: int) -> None:
        super().__init__(f"A token may make {amount:,} requests in {seconds:,} s. Try again in {retry_after:,} s.")
        self.retry_after = retry_after


class Limiter:
    """Counts in Redis if there is one and it answers, and otherwise in this process."""

    def __init__(self, amount: int, seconds: int, redis_url: str | None = None) -> None:
        self._limit = RateLimitItemPerSecond(amount, seconds, namespace="plangate")
        self._alone = FixedWindowRateLimiter(MemoryStorage())
        self._shared = FixedWindowRateLimiter(_redis(redis_url)) if redis_url else None
        self._redis_rests_until = 0.0
        self._lock = threading.Lock()

    def count(self, key: str) -> None:
        """Count one request, or raise `RateLimited`."""
        if self._shared and time.monotonic() >= self._redis_rests_until:
            try:
                return self._hit(self._shared, key)
            except StorageError as error:
                self._redis_rests_until = time.monotonic() + _REDIS_REST
                logger.warning("Redis failed, so this process counts requests by itself: %s", error.storage_error)
        with self._lock:  # the library reads its count after it has let go of its own lock
            return self._hit(self._alone, key)

    def _hit(self, limiter: FixedWindowRateLimiter, key: str) -> None:
        if not limiter.hit(self._limit, key):
            # Redis rounds the time that is left to whole seconds, and a client must not be told to come back early.
            left = limiter.get_window_stats(self._limit, key).reset_time + 0.5 - time.time()
            seconds = self._limit.get_expiry()
            raise RateLimited(self._limit.amount, seconds, min(max(math.ceil(left), 1), seconds))


def count_request(key: str) -> None:
    if settings.PLANGATE_RATE_LIMIT:
        _limiter(*settings.PLANGATE_RATE_LIMIT, settings.CELERY_BROKER_URL).count(key)


@cache
def _limiter(amount: int, seconds: int, broker_url: str) -> Limiter:
    return Limiter(amount, seconds, broker_url if broker_url.startswith(("redis://", "rediss://")) else None)


def _redis(url: str) -> RedisStorage:
    from redis import ConnectionPool  # only in the extra `redis`

    # Celery spells this option CERT_REQUIRED, and the Redis client `required`.
    for word in ("none", "optional", "required"):
        url = url.replace(f"ssl_cert_reqs=CERT_{word.upper()}", f"ssl_cert_reqs={word}")
    pool = ConnectionPool.from_url(url, socket_timeout=_REDIS_TIMEOUT, socket_connect_timeout=_REDIS_TIMEOUT)
    return RedisStorage(url, connection_pool=pool, wrap_exceptions=True)
