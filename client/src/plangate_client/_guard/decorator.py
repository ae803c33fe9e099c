"""`@guard`, for plain and async functions."""

import inspect
from collections.abc import Callable, Collection
from functools import partial, wraps
from typing import Any, TypeVar, overload

from plangate_client._attempt import result_of
from plangate_client._guard.arguments import Parameters
from plangate_client._guard.call import Call
from plangate_client._guard.clearance import Clearance, MadeElsewhere
from plangate_client._guard.guarded_call import Bind, GuardedCall
from plangate_client._guard.outcomes import is_placeholder
from plangate_client._guard.run import Run, calls_of, current_run
from plangate_client._hints import hint_of
from plangate_client.errors import PlangateError, Refused
from plangate_client.models import CallDone

F = TypeVar("F", bound=Callable[..., Any])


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
    call_id: str | Callable[..., str] | None = None,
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
    call_id: str | Callable[..., str] | None = None,
) -> Any:
    """Run the function only once Plangate has cleared the call, and with the arguments that it cleared.

    tool: its name in the policy, if not the function's.
    exclude: parameters that are passed through and that no reviewer sees, such as a framework's context.
    wait: seconds to wait for clearance before raising WaitTimeout.
    timeout: seconds that the function may take before its outcome counts as unknown.
    on_refusal: makes the call's result out of a Refused, which is otherwise raised.
    run: the run that the calls belong to, if not the one that they are made in.
    call_id: the call's id, or a function that makes it from the arguments, which it gets as keywords.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("A generator cannot be guarded: it would run after its result was reported.")
        parameters = Parameters(function, [exclude] if isinstance(exclude, str) else exclude)
        name, objective = tool or function.__name__, (inspect.getdoc(function) or "").partition("\n")[0] or None
        is_async = inspect.iscoroutinefunction(function)
        parameters.warn_of_unshowable(name)
        hint = hint_of(inspect.getdoc(function), parameters.schema())

        def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[GuardedCall, Bind[Any]]:
            bound = parameters.bind(args, kwargs)
            asked = parameters.arguments(bound)
            call = Call(name, {key: argument.shown for key, argument in asked.items()}, objective, timeout, hint=hint)
            id = call_id(**bound.arguments) if callable(call_id) else call_id

            def bind(cleared: dict[str, Any]) -> Callable[[], Any]:
                parameters.replace(bound, asked, cleared)
                return partial(function if is_async else call_now, *bound.args, **bound.kwargs)

            return GuardedCall(Clearance(calls_of(run or current_run.get()), call, id, wait)), bind

        def call_now(*args: Any, **kwargs: Any) -> Any:
            if inspect.iscoroutine(returned := function(*args, **kwargs)):
                returned.close()  # it would run after its result was reported
                raise TypeError(f"{name} returned a coroutine. Put @guard directly on the `async def`.")
            return returned

        def in_place_of(error: PlangateError, guarded_call: GuardedCall) -> Any:
            """The result of a call whose function did not run, if it has one."""
            match error:
                case Refused() if on_refusal and not guarded_call.has_started:
                    return on_refusal(error)
                case MadeElsewhere(answer=CallDone() as done) if (
                    guarded_call.clearance.is_named and not guarded_call.has_started
                ):
                    if done.failure:
                        raise PlangateError("call_failed", f"The call was made, and failed: {done.failure.message}")
                    if is_placeholder(done.output):
                        raise PlangateError("result_not_stored", "The call was made, and its result was not stored.")
                    return parameters.returned(done.output)
            raise error

        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            guarded_call, bind = prepare(args, kwargs)
            try:
                return result_of(guarded_call.make(bind)).output
            except PlangateError as error:
                return in_place_of(error, guarded_call)

        @wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            guarded_call, bind = prepare(args, kwargs)
            try:
                return result_of(await guarded_call.amake(bind)).output
            except PlangateError as error:
                return in_place_of(error, guarded_call)

        return guarded_async if is_async else guarded

    return decorate(function) if function else decorate
