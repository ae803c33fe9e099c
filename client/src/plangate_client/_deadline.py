import math
import time

POLL_SECONDS = 25  # shorter than the idle timeout of most proxies


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self._at = time.monotonic() + self.seconds

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._at

    def next_poll(self) -> float:
        """How long the next long poll may last."""
        return round(min(max(self._at - time.monotonic(), 0), POLL_SECONDS), 3)
