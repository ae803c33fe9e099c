import math
import time

POLL_SECONDS = 25  # shorter than the idle timeout of most proxies


class Deadline:
    def __init__(self, seconds: float | None, longest_poll: float = POLL_SECONDS) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self._longest_poll = longest_poll
        self._at = time.monotonic() + self.seconds

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._at

    def next_poll(self) -> float:
        """How long the next long poll may last."""
        return round(min(max(self._at - time.monotonic(), 0), self._longest_poll), 3)
