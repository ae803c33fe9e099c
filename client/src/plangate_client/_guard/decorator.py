"""`@guard`, for plain and async functions."""

import asyncio
import inspect
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, overload

from plangate_client._attempt import Attempt, failure_of, result_of
from plangate_client._guard.call import Call, Parameters
from plangate_client._guard.run import Run, current_run, end_lone_plan, lone_plan
from plangate_client._json import encode, mended
from plangate_client._loop import block_on, wait_on
from plangate_client.errors import NotJson, Refused
from plangate_client.results import BusinessError

F = TypeVar("F", bound=Callable[..., Any])

_MAX_OUTPUT_BYTES = 1_000_000


@overload
def guard(function: F, /) -> F: ...
@overload
def guard(
    *,
    tool: str | None = None,
    exclude: Collection[str] = (),
    wait: float | None = None,
    timeout: float | None = None,
    on_refusal: Callable[[Refused], Any] | None = None,
    run: Run | None = None,
) -> Callable[[F], F]: ...
def guard(
    function: Callable[..., Any] | None = None,
    /,
    *,
    tool: str | None = None,
    exclude: Collection[str] = (),
    wait: float | None = None,
    timeout: float | None = None,
    on_refusal: Callable[[Refused], Any] | None = None,
    run: Run | None = None,
) -> Any:
    """Run the function only once Plangate has cleared the call, and with the arguments that it cleared.

    tool: its name in the policy, if not the function's.
    exclude: parameters that are passed through and that no reviewer sees, such as a framework's context.
    wait: seconds to wait for clearance before raising WaitTimeout.
    timeout: seconds that the function may take before its outcome counts as unknown.
    on_refusal: makes the call's result out of a Refused, which is otherwise raised.
    run: the run that the calls belong to, if not the one that they are made in.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("A generator cannot be guarded: it would run after its result was reported.")
        parameters = Parameters(function, [exclude] if isinstance(exclude, str) else exclude)
        name, objective = tool or function.__name__, (inspect.getdoc(function) or "").partition("\n")[0] or None

        def passage(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Passage:
            bound = parameters.bind(args, kwargs)
            call = Call(name, parameters.as_json(bound), objective, timeout)
            return _Passage(call, parameters, bound, run or current_run.get())

        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            through = passage(args, kwargs)
            try:
                with block_on(through.enter(wait)).as_current():
                    returned = function(*through.bound.args, **through.bound.kwargs)
                if inspect.iscoroutine(returned):
                    returned.close()  # it would run after its result was reported
                    raise TypeError(f"{name} returned a coroutine. Put @guard directly on the `async def`.")
            except BaseException as error:
                block_on(through.leave(error=error))
                if on_refusal and isinstance(error, Refused) and not through.was_cleared:
                    return on_refusal(error)
                raise
            return block_on(through.leave(returned))

        @wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            through = passage(args, kwargs)
            try:
                with (await wait_on(through.enter(wait))).as_current():
                    returned = await function(*through.bound.args, **through.bound.kwargs)
            except BaseException as error:
                await asyncio.shield(wait_on(through.leave(error=error)))
                if on_refusal and isinstance(error, Refused) and not through.was_cleared:
                    return on_refusal(error)
                raise
            return await asyncio.shield(wait_on(through.leave(returned)))

        return guarded_async if inspect.iscoroutinefunction(function) else guarded

    return decorate(function) if function else decorate


class _Passage:
    """One call's way through the gate: all that comes before and after its function."""

    def __init__(self, call: Call, parameters: Parameters, bound: inspect.BoundArguments, run: Run | None) -> None:
        self.bound = bound
        self._call, self._parameters = call, parameters
        self._plan, self._is_lone = run._plan if run else None, run is None
        self._attempt: Attempt | None = None

    @property
    def was_cleared(self) -> bool:
        return self._attempt is not None

    async def enter(self, wait: float | None) -> Attempt:
        self._plan = self._plan or await lone_plan(self._call)
        attempt = await self._plan.admit(self._call, wait)
        try:
            self._parameters.replace(self.bound, attempt.claim.args)
        except TypeError as error:
            message = f"The function cannot take the arguments that were cleared: {error}."
            await self._plan.finish(attempt, BusinessError(message, code="bad_args"))
            raise Refused("bad_args", message) from None
        self._attempt = attempt
        return attempt

    async def leave(self, returned: Any = None, error: BaseException | None = None) -> Any:
        result = result_of(returned)
        if self._plan and self._attempt:
            storable = replace(result, output=_storable(result.output))
            await self._plan.finish(self._attempt, failure_of(error) if error else storable)
        if self._plan and self._is_lone:
            await end_lone_plan(self._plan, error)
        return result.output


def _storable(output: Any) -> Any:
    """The caller gets the value itself and no step reads it, so the record can make do with a description."""
    try:
        if len(encode(mended(output))) <= _MAX_OUTPUT_BYTES:
            return output
    except NotJson:
        pass
    return f"<{type(output).__name__}, not stored>"
