"""A claimed step while its function runs: its heartbeats, and its report."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from plangate_client._api import Api
from plangate_client.errors import ApiError, NotJson, PlangateError, Unavailable
from plangate_client.models import Claim
from plangate_client.results import ToolError, ToolResult, UnknownOutcome

LEASE_SECONDS = 30

logger = logging.getLogger("plangate_client")
_current: ContextVar["Attempt"] = ContextVar("attempt")


def current_claim() -> Claim:
    """Inside a tool, its claim: the idempotency key, the inputs and the step's contract."""
    return _current.get().claim


def cancel_requested() -> bool:
    """Inside a tool, whether Plangate has asked it to stop. It should still return or raise as usual."""
    return _current.get().cancel_requested


def is_in_tool() -> bool:
    return _current.get(None) is not None


def result_of(returned: Any) -> ToolResult:
    return returned if isinstance(returned, ToolResult) else ToolResult(returned)


def failure_of(error: BaseException) -> ToolError:
    return (
        error if isinstance(error, ToolError) else UnknownOutcome(f"{type(error).__name__}: {error}", code="exception")
    )


class Attempt:
    def __init__(self, client: Api, claim: Claim, lease: float) -> None:
        self.claim, self.cancel_requested = claim, False
        self._client = client
        self._heartbeats = asyncio.create_task(self._beat(lease / 3))

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    async def finish(self, result: ToolResult | ToolError) -> str | None:
        """Report, and return the step's state if it was taken.

        This raises nothing, because the function has run, and its caller must not be led to run it again.
        """
        try:
            return await self._report(result)
        except PlangateError as error:
            logger.warning("Plangate did not take the result of %s: %s", self.claim.step_id, error)
            return None
        finally:
            self._heartbeats.cancel()

    async def _report(self, result: ToolResult | ToolError) -> str:
        try:
            return (await self._client.report(self.claim.attempt_id, result)).step_state
        except (NotJson, ApiError) as error:
            if isinstance(error, ApiError) and error.status not in (413, 422):
                raise
            lost = UnknownOutcome(f"The tool ran, but its result cannot be stored. {error}", code="bad_output")
            return (await self._client.report(self.claim.attempt_id, lost)).step_state

    async def _beat(self, interval: float) -> None:
        with contextlib.suppress(ApiError):
            while True:
                await asyncio.sleep(interval)
                with contextlib.suppress(Unavailable):
                    self.cancel_requested = await self._client.heartbeat(self.claim.attempt_id)
