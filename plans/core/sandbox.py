"""Run a pure function in a child process, with limits on its processor time and memory.

Expressions, schemas and layouts come from planners and run in native code, which a thread cannot interrupt.
"""

import contextlib
import math
import os
import pickle
import resource
import select
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

MEMORY_BYTES = 1024**3
IDLE_SECONDS = 30


class LimitExceeded(Exception):
    """The work ran out of time or memory."""


class _Child:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)  # noqa: S603
        self.started_at = self.used_at = time.monotonic()

    def ask(self, request: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        answer = pickle.load(self.process.stdout)  # noqa: S301 - written by `_serve` below
        self.used_at = time.monotonic()
        return answer

    def end(self) -> None:
        self.process.kill()
        self.process.communicate()


_idle: deque[_Child] = deque()
_retired_at = -math.inf


def run(function: Callable[..., T], *args: Any, seconds: float = 2) -> T:
    child = _take()
    try:
        returned, outcome = child.ask((function, args, seconds))
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        child.end()
        raise LimitExceeded(f"it needs more than {seconds:g} s or {MEMORY_BYTES >> 20} MB") from None
    _idle.append(child)
    if not returned:
        raise outcome
    return outcome  # type: ignore[no-any-return]


def retire_children() -> None:
    """End the children, with all that they have cached. One that is busy is not asked again, and leaves when idle."""
    global _retired_at
    _retired_at = time.monotonic()
    with contextlib.suppress(IndexError):
        while True:
            _idle.pop().end()


def _take() -> _Child:
    with contextlib.suppress(IndexError):
        while True:
            child = _idle.pop()
            # Leave a margin, so that a child never leaves just as it is asked.
            is_fresh = time.monotonic() - child.used_at < IDLE_SECONDS - 5
            if is_fresh and child.started_at > _retired_at and child.process.poll() is None:
                return child
            child.end()
    return _Child()


def _serve() -> None:
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # native code prints warnings that quote a plan's text
        os.dup2(silence, stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # macOS does not enforce this limit
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    for number in (signal.SIGINT, signal.SIGTERM):  # sent to the whole group, while the parent still finishes its work
        signal.signal(number, signal.SIG_IGN)
    while select.select([requests], [], [], IDLE_SECONDS)[0] and requests.peek(1):
        function, args, seconds = pickle.load(requests)  # noqa: S301 - written by the parent
        # Processor time, so that a busy machine fails no honest work. The signal ends the process.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        answer: tuple[bool, object]
        try:
            answer = True, function(*args)
        except MemoryError:
            return
        except Exception as error:
            answer = False, error
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
