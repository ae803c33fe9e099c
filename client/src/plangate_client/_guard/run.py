"""A run: the stretch of an agent's work whose guarded calls share a plan."""

import os
import secrets
from contextvars import ContextVar
from functools import lru_cache
from types import TracebackType
from typing import Self

from plangate_client._attempt import logger
from plangate_client._client import Client
from plangate_client._guard.call import Call
from plangate_client._guard.open_plan import OpenPlan
from plangate_client._loop import block_on, wait_on
from plangate_client.errors import PlangateError

current_run: ContextVar["Run | None"] = ContextVar("run", default=None)

_lone_plans: set[str] = set()  # those that a call in this process is using


class Run:
    """Use it in `with` or `async with`. Given the same `plan_id`, a restarted agent picks up the same gates."""

    def __init__(self, goal: str, *, plan_id: str | None = None, client: Client | None = None) -> None:
        self.plan_id = plan_id or f"run-{secrets.token_hex(6)}"
        self._resumable = plan_id is not None
        self._plan = OpenPlan((client or _default_client())._async, goal, self.plan_id, may_exist=self._resumable)

    def __enter__(self) -> Self:
        self._outer = current_run.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        current_run.reset(self._outer)
        block_on(_end(self._plan, error, resumable=self._resumable))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        current_run.reset(self._outer)
        await wait_on(_end(self._plan, error, resumable=self._resumable))


async def lone_plan(call: Call) -> OpenPlan:
    """A plan for one call outside any run: the one that the same call was left waiting in, or else a new one."""
    client, left = _default_client()._async, None
    for plan in await client.plans("running", prefix=f"{call.name}."):
        unclaimed = plan.plan_id.startswith(f"{call.name}.") and not any(step.attempts for step in plan.steps)
        if unclaimed and plan.open and await client.gates(plan.plan_id) and plan.plan_id not in _lone_plans:
            left = plan.plan_id
            break
    plan_id = left or f"{call.name}.{secrets.token_hex(4)}"
    _lone_plans.add(plan_id)
    return OpenPlan(client, f"Call {call.tool}", plan_id, may_exist=left is not None)


async def end_lone_plan(plan: OpenPlan, error: BaseException | None) -> None:
    try:
        await _end(plan, error, resumable=isinstance(error, KeyboardInterrupt | SystemExit))
    finally:
        _lone_plans.discard(plan.plan_id)


async def _end(plan: OpenPlan, error: BaseException | None, *, resumable: bool) -> None:
    try:
        await plan.end(error, resumable=resumable)
    except PlangateError as failure:  # it must not hide what the run did or raised
        logger.warning("The plan %s could not be closed: %s", plan.plan_id, failure)


def _default_client() -> Client:
    return _client_for(os.environ.get("PLANGATE_URL"), os.environ.get("PLANGATE_TOKEN"), os.getpid())


@lru_cache(8)
def _client_for(url: str | None, token: str | None, process: int) -> Client:
    return Client(url, token)
