"""How many requests a token may make."""

import logging
import math
import threading
import time
from dataclasses import dataclass
from functools import cache

from django.conf import settings
from limits import RateLimitItemPerSecond
from limits.errors import StorageError
from limits.storage import MemoryStorage, RedisStorage, Storage

_SHARES = 1000
_REDIS_TIMEOUT = 0.2
_REDIS_REST = 10

logger = logging.getLogger(__name__)


class RateLimited(Exception):
    def __init__(self, amount: int, seconds: int, retry_after: int) -> None:
        super().__init__(f"A token may make {amount:,} requests in {seconds:,} s. Try again in {retry_after:,} s.")
        self.retry_after = retry_after


@dataclass
class _Share:
    """The part of a token's allowance that this process has drawn, and when its window ends."""

    left: int
    until: float
    is_last: bool


class Limiter:
    """Counts in fixed windows. It draws on the count a share at a time, so that few requests wait for Redis."""

    def __init__(self, amount: int, seconds: int, redis_url: str | None = None) -> None:
        self._limit = RateLimitItemPerSecond(amount, seconds, namespace="plangate")
        self._shares: dict[str, _Share] = {}
        self._lock = threading.Lock()
        self._memory = MemoryStorage()
        self._redis = _redis(redis_url) if redis_url else None
        self._redis_rests_until = 0.0

    def count(self, key: str) -> None:
        """Count one request, or raise `RateLimited`."""
        while not self._spend(key):
            drawn = self._draw(key)
            with self._lock:
                if (held := self._shares.get(key)) and held.until > time.time():  # another thread drew as well
                    drawn.left += held.left
                self._shares[key] = drawn

    def _spend(self, key: str) -> bool:
        with self._lock:
            share, now = self._shares.get(key), time.time()
            if share is None or share.until <= now:
                return False
            if share.left:
                share.left -= 1
                return True
            if share.is_last:
                seconds = self._limit.get_expiry()
                raise RateLimited(self._limit.amount, seconds, min(math.ceil(share.until - now), seconds))
            return False

    def _draw(self, key: str) -> _Share:
        if self._redis and time.monotonic() >= self._redis_rests_until:
            try:
                return self._draw_from(self._redis, key)
            except StorageError as error:
                self._redis_rests_until = time.monotonic() + _REDIS_REST
                logger.warning("Redis failed, so this process counts requests by itself: %s", error.storage_error)
        return self._draw_from(self._memory, key)

    def _draw_from(self, storage: Storage, key: str) -> _Share:
        amount, seconds, name = self._limit.amount, self._limit.get_expiry(), self._limit.key_for(key)
        size = max(amount // _SHARES, 1)
        before = storage.incr(name, seconds, size) - size
        # Redis rounds the time that is left to whole seconds, and a client must not be told to come back early.
        until = min(storage.get_expiry(name) + 0.5, time.time() + seconds)
        return _Share(min(max(amount - before, 0), size), until, is_last=before + size >= amount)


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
