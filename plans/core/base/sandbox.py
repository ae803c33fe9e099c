"""Run a pure function in a child process, with limits on its processor time and memory.

Expressions, schemas and layouts come from planners and run in native code, which a thread cannot interrupt.
"""

import contextlib
import hashlib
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
from typing import IO, Any, TypeVar

from ledger.english import english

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

    def end(self) -> None:
        self.process.kill()
        self.process.communicate()


class _Run:
    """One request to a child, under way or answered."""

    def __init__(self, request: bytes, allowed: float) -> None:
        self.child, self.allowed = _take(), allowed
        self.answer: tuple[bool, Any, float] | None = None  # none, once it is over, if the child died
        self.is_over = False
        assert self.child.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.child.process.stdin.write(request + pickle.dumps(allowed))
            self.child.process.stdin.flush()

    def wait(self, seconds: float | None = None) -> bool:
        """Returns whether it is over."""
        answers = self.child.process.stdout
        assert answers
        if self.is_over or not _is_readable(answers, seconds):
            return self.is_over
        self.is_over = True
        try:
            self.answer = pickle.load(answers)  # noqa: S301 - written by `_serve` below
        except (EOFError, pickle.UnpicklingError):
            self.child.end()
        else:
            self.child.used_at = time.monotonic()
            _idle.append(self.child)
        return True


class StillWorking(BaseException):
    """Raised under `deadline` in place of a long wait. It is no fault, so it passes whoever catches those."""

    def __init__(self, run: _Run) -> None:
        self.wait = run.wait


_idle: deque[_Child] = deque()
_retired_at = -math.inf
_budgets: ContextVar[frozenset[Budget]] = ContextVar("budgets", default=frozenset())
_memory: ContextVar[dict[bytes, _Run] | None] = ContextVar("memory", default=None)
_deadline: ContextVar[Budget | None] = ContextVar("deadline", default=None)
_is_child = False


@contextlib.contextmanager
def remembering() -> Iterator[None]:
    """Keep every answer, for a caller that will catch StillWorking, wait for it, and begin again."""
    token = _memory.set({} if _memory.get() is None else _memory.get())
    try:
        yield
    finally:
        _memory.reset(token)


@contextlib.contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Under `remembering`, wait no longer than this for all runs together."""
    token = _deadline.set(None if _memory.get() is None else Budget(seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def run(function: Callable[..., T], *args: Any, seconds: float = 2) -> T:
    """Raises LimitExceeded, or BudgetSpent if a budget ends the work before `seconds` do."""
    if _is_child:
        return function(*args)
    allowed = min([seconds, *(budget.left for budget in _budgets.get())])
    if allowed <= 0:
        raise BudgetSpent
    began = time.thread_time()
    done = _finished(pickle.dumps(function) + pickle.dumps(args), allowed)
    for budget in _budgets.get():
        budget.left -= (done.answer[2] if done.answer else done.allowed) + time.thread_time() - began
    if done.answer is None:
        if done.allowed < seconds and done.child.process.returncode == -signal.SIGPROF:
            raise BudgetSpent
        raise LimitExceeded(
            english("it needs more than {seconds:g} s or {number} MB").format(
                seconds=seconds, number=MEMORY_BYTES >> 20
            )
        )
    returned, outcome, _ = done.answer
    if not returned:
        raise outcome
    return outcome  # type: ignore[no-any-return]


def _finished(request: bytes, allowed: float) -> _Run:
    memory, limit, began = _memory.get(), _deadline.get(), time.monotonic()
    if memory is None:
        (asked := _Run(request, allowed)).wait()
        return asked
    if (key := hashlib.sha256(request).digest()) in memory:
        return memory[key]
    memory[key] = asked = _Run(request, allowed)
    if not asked.wait(max(limit.left, 0) if limit else None):
        raise StillWorking(asked)
    if limit:
        limit.left -= time.monotonic() - began
    return asked


def _is_readable(stream: IO[bytes], seconds: float | None) -> bool:
    poll = select.poll()  # `select` takes no file whose number is past 1,023
    poll.register(stream, select.POLLIN)
    return bool(poll.poll(None if seconds is None else seconds * 1000))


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
        args, seconds = pickle.load(requests), pickle.load(requests)  # noqa: S301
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
