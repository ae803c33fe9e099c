"""Giving memory back after a busy spell."""

import ctypes
import gc
import platform
import time

LOOK_SECONDS = 5
_QUIET = 0.1  # of a core
_WORK_SECONDS = 1

_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


class Trimmer:
    """An idle Python collects no garbage, and glibc keeps what was freed."""

    def __init__(self) -> None:
        self._looked_at, self._used, self._used_at_trim = time.monotonic(), time.process_time(), 0.0

    def trim_if_quiet(self) -> None:
        now, used = time.monotonic(), time.process_time()
        if now - self._looked_at < LOOK_SECONDS:
            return
        if used - self._used < _QUIET * (now - self._looked_at) and used - self._used_at_trim > _WORK_SECONDS:
            gc.collect()
            if _libc:
                _libc.malloc_trim(0)
            self._used_at_trim = time.process_time()
        self._looked_at, self._used = now, used
