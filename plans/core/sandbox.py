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
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

MEMORY_BYTES = 1024**3
IDLE_SECONDS = 30
_BATCH = 200


class LimitExceeded(Exception):
    """The work ran out of time or memory."""


class ItemTooCostly(LimitExceeded):
    def __init__(self, cause: LimitExceeded, item: Any) -> None:
        super().__init__(*cause.args)
        self.item = item


class BudgetSpent(Exception):
    """Other work left too little time for this, so it says nothing about the work itself."""


class Budget:
    """Processor time for many runs together. A run counts against every budget that is applied around it."""

    def __init__(self, seconds: float) -> None:
        self.left = seconds

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        token = _budgets.set(_budgets.get() | {self})
        try:
            yield
        finally:
            _budgets.reset(token)


class _Child:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"import {__name__} as sandbox; sandbox._serve()"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)  # noqa: S603
        self.started_at = self.used_at = time.monotonic()

    def ask(self, *request: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        for part in request:
            pickle.dump(part, self.process.stdin)
        self.process.stdin.flush()
        answer = pickle.load(self.process.stdout)  # noqa: S301 - written by `_serve` below
        self.used_at = time.monotonic()
        return answer

    def end(self) -> None:
        self.process.kill()
        self.process.communicate()


_idle: deque[_Child] = deque()
_retired_at = -math.inf
_budgets: ContextVar[frozenset[Budget]] = ContextVar("budgets", default=frozenset())
_is_child = False


def run(function: Callable[..., T], *args: Any, seconds: float = 2) -> T:
    """Raises LimitExceeded, or BudgetSpent if a budget ends the work before `seconds` do."""
    if _is_child:
        return function(*args)
    allowed = min([seconds, *(budget.left for budget in _budgets.get())])
    if allowed <= 0:
        raise BudgetSpent
    child, began, used = _take(), time.thread_time(), allowed
    try:
        returned, outcome, used = child.ask(function, (args, allowed))
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        child.end()
        if allowed < seconds and child.process.returncode == -signal.SIGPROF:
            raise BudgetSpent from None
        raise LimitExceeded(f"it needs more than {seconds:g} s or {MEMORY_BYTES >> 20} MB") from None
    finally:
        for budget in _budgets.get():
            budget.left -= used + time.thread_time() - began
    _idle.append(child)
    if not returned:
        raise outcome
    return outcome  # type: ignore[no-any-return]


def run_each(function: Callable[..., T], items: list[tuple[Any, ...]], seconds: float = 1) -> Iterator[T]:
    """The function's value for each tuple of arguments, with one trip for many. Raises ItemTooCostly."""
    for start in range(0, len(items), _BATCH):
        batch = items[start : start + _BATCH]
        try:
            yield from run(_each, function, batch, seconds=seconds)
        except LimitExceeded as error:
            if len(batch) == 1:
                raise ItemTooCostly(error, batch[0]) from None
            for item in batch:
                yield from run_each(function, [item], seconds)


def _each(function: Callable[..., T], items: list[tuple[Any, ...]]) -> list[T]:
    return [function(*item) for item in items]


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
    global _is_child
    _is_child = True
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # native code prints warnings that quote a plan's text
        os.dup2(silence, stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # macOS does not enforce this limit
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    for number in (signal.SIGINT, signal.SIGTERM):  # sent to the whole group, while the parent still finishes its work
        signal.signal(number, signal.SIG_IGN)
    while select.select([requests], [], [], IDLE_SECONDS)[0] and requests.peek(1):
        function = pickle.load(requests)  # noqa: S301 - written by the parent
        began = time.process_time()  # after any import that the function needs
        args, seconds = pickle.load(requests)  # noqa: S301
        # Processor time, so that a busy machine fails no honest work. The signal ends the process.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        answer: tuple[bool, object]
        try:
            answer = True, function(*args)
        except MemoryError:
            return
        except Exception as error:
            answer = False, error
        pickle.dump((*answer, time.process_time() - began), answers)
        answers.flush()
