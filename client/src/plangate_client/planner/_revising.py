"""Generate, validate, revise: for as long as it helps."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from plangate_client.errors import PlangateError
from plangate_client.models import Problem
from plangate_client.planner._conversation import Conversation, PlanningStopped, json_in

T = TypeVar("T")

# The server reports one layer of validation at a time, so getting past a layer is progress whatever lies behind it.
_LAYERS = (
    {"not_json"},
    {"syntax", "schema", "bad_expression", "too_costly", "empty_replan"},
    {"duplicate_id", "unknown_reference", "cycle", "step_id_reused", "uncovered_check"},
    {"unknown_tool", "capability_denied", "bad_args", "constraint_violated", "policy_denied"},
)
_MAX_SHOWN = 20


async def revise(
    conversation: Conversation,
    prompt: str,
    attempt: Callable[[dict[str, Any]], Awaitable[T]],
    answer: Callable[[str], Awaitable[str]],
    rounds: int,
) -> T:
    """Give each reply to `attempt`, which refuses one by raising an error that has problems."""
    best: list[Problem] = []
    for _ in range(rounds):
        try:
            reply = _object_in(await conversation.say(prompt))
            if isinstance(question := reply.get("question"), str) and "steps" not in reply and "patch" not in reply:
                prompt = f"The answer is: {await answer(question)}"
                continue
            return await attempt(reply)
        except PlanningStopped as stop:
            raise PlanningStopped(stop.code, stop.message, best) from None
        except PlangateError as error:
            if not (problems := [problem for problem in error.problems if problem.severity == "error"]):
                raise
        if best and _distance(problems) >= _distance(best):
            if best[0].code == "not_json":
                raise PlanningStopped("not_json", "The model keeps answering with something other than JSON.", problems)
            raise PlanningStopped("no_progress", "The model's revision left no fewer problems than before.", best)
        best = problems
        listed = "\n".join(f"- {problem}" for problem in problems[:_MAX_SHOWN])
        prompt = f"That was refused:\n{listed}\nMend these problems, and answer with the whole JSON object again."
    raise PlanningStopped("out_of_rounds", f"The model used all {rounds} rounds without a valid answer.", best)


def refusal(code: str, message: str) -> PlangateError:
    return PlangateError(code, message, [Problem(code, message)])


def _object_in(reply: str) -> dict[str, Any]:
    try:
        value = json_in(reply)
    except ValueError as error:
        raise refusal("not_json", f"The answer must be one JSON object, and is not: {error}.") from None
    if not isinstance(value, dict):
        raise refusal("not_json", "The answer must be one JSON object, in braces.")
    return value


def _distance(problems: list[Problem]) -> tuple[int, int]:
    codes = {problem.code for problem in problems}
    return next((len(_LAYERS) - depth for depth, layer in enumerate(_LAYERS) if codes & layer), 0), len(problems)
