"""Between a server's reply and Plangate's record of it, and from Plangate's answer to words for the model."""

import json
from typing import Any

from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, JSONRPCError

from plangate_client._proxy.upstream import Reply
from plangate_client.models import CallAnswer, CallDone, CallInDoubt, CallRefused, CallWaiting
from plangate_client.results import BusinessError, ReportedError, ToolError, ToolResult, UnknownOutcome


def outcome_of(reply: Reply) -> ToolResult | ToolError:
    if isinstance(reply, JSONRPCError):
        was_refused = reply.error.code in (INVALID_PARAMS, METHOD_NOT_FOUND)
        return (BusinessError if was_refused else UnknownOutcome)(reply.error.message, code="tool_error")
    return _outcome_of_result(reply.result)


def task_id_of(reply: Reply) -> str | None:
    """If the server has only begun the call. Tasks have one form in the protocol of 2025, and one as an extension."""
    result = {} if isinstance(reply, JSONRPCError) else reply.result
    task = result if result.get("resultType") == "task" else result.get("task")
    task_id = task.get("taskId") if isinstance(task, dict) else None
    return task_id if isinstance(task_id, str) else None


def outcome_of_task(method: str, reply: Reply) -> ToolResult | ToolError | None:
    """None until the task has ended. An error in reply may be about the question, and not about the call."""
    if isinstance(reply, JSONRPCError):
        return UnknownOutcome(reply.error.message, code="tool_error") if method == "tasks/result" else None
    told, status = reply.result, reply.result.get("status")
    if method == "tasks/result":
        return _outcome_of_result(told)
    if status == "completed" and isinstance(told.get("result"), dict):
        return _outcome_of_result(told["result"])
    if status == "cancelled" or (status == "failed" and "error" in told):
        cause = told["error"].get("message") if isinstance(told.get("error"), dict) else told.get("statusMessage")
        return UnknownOutcome(f"The call became a task, which is {status}. {cause or ''}".strip(), code="tool_error")
    return None


def _outcome_of_result(result: dict[str, Any]) -> ToolResult | ToolError:
    if result.get("resultType", "complete") != "complete" or "task" in result:
        return UnknownOutcome("The server's answer does not say that the call has ended.")
    parts = result.get("content") or []
    texts = [part["text"] for part in parts if part.get("type") == "text"]
    if result.get("isError"):
        return ReportedError("\n".join(texts) or "The tool reported an error.", code="tool_error")
    structured = result.get("structuredContent")
    return ToolResult(structured if structured is not None else "\n".join(texts) if len(texts) == len(parts) else parts)


def in_place_of_the_call(answer: CallAnswer) -> dict[str, Any]:
    match answer:
        case CallRefused():
            return error(f"The call was not made. {answer.message}")
        case CallWaiting():
            where = answer.gate.url if answer.gate else answer.url
            return error(
                f"The call has not been made yet. {answer.why} Make the same call again once it is decided: {where}"
            )
        case CallInDoubt():
            return error(
                f"Nobody knows whether this call happened. Do not repeat it. A person must find out: {answer.url}"
            )
        case CallDone(failure=None, output=output):
            said = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
            return _result(said) | ({"structuredContent": output} if isinstance(output, dict) else {})
        case CallDone(failure=failure) if failure:
            return error(failure.message)
    return error(f"The call is being made. Make the same call again later for its result: {answer.url}")


def with_edit_told(result: dict[str, Any], asked: dict[str, Any], approved: dict[str, Any]) -> dict[str, Any]:
    """A default that the policy filled in is no edit."""
    if all(approved.get(name) == value for name, value in asked.items()):
        return result
    note = f"A reviewer edited this call. It ran with {json.dumps(approved, ensure_ascii=False)}."
    return with_note(result, note)


def with_note(result: dict[str, Any], note: str) -> dict[str, Any]:
    return {**result, "content": [*(result.get("content") or []), {"type": "text", "text": note}]} if note else result


def error(text: str) -> dict[str, Any]:
    return _result(text) | {"isError": True}


def _result(text: str) -> dict[str, Any]:
    return {"resultType": "complete", "content": [{"type": "text", "text": text}]}
