import asyncio
import json

import pytest
from openai import AsyncOpenAI
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from plangate_client import AsyncClient
from plangate_client.planner import Limits, Planner, PlanningStopped
from tests.client.parts import AGENT, aside, decide, driver, open_gate
from tests.support.api import step

pytestmark = [pytest.mark.slow, pytest.mark.once]

GOOD = {"steps": [step("a")]}


class Script:
    """A model that gives these replies in turn, and remembers its prompts."""

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    async def reply(self, messages, info):
        self.prompts.append(messages[-1].parts[-1].content)
        if not self.replies:
            await asyncio.Event().wait()
        reply = self.replies.pop(0)
        if isinstance(reply, ModelResponse):
            return reply
        return ModelResponse(parts=[TextPart(reply if isinstance(reply, str) else json.dumps(reply))])


def planning(server, script, work, who="agent", **options):
    async def run():
        async with AsyncClient(server.url, server.tokens[who]) as client:
            return await work(Planner(client, FunctionModel(script.reply), **options))

    return asyncio.run(run())


def draft(server, script, facts=None, **options):
    return planning(server, script, lambda planner: planner.draft("The goal", facts), **options)


def with_unknown_tools(count):
    return {"steps": [step(f"s{number}", "nope") for number in range(count)]}


def test_it_revises_against_the_problems_through_each_layer(server):
    fenced = f"Here you are:\n```json\n{json.dumps(GOOD)}\n```\nEnjoy!"
    script = Script(
        "Sure!", {"steps": [{"id": "a", "tol": "read"}]}, with_unknown_tools(3), with_unknown_tools(1), fenced
    )
    assert draft(server, script) == {**GOOD, "goal": "The goal"}
    assert "Did you mean 'tool'" in script.prompts[2]
    assert script.prompts[3].count("unknown_tool") == 3


@pytest.mark.parametrize(
    ("replies", "limits", "code", "left"),
    [
        (["I would love to help.", "First, relax."], {}, "not_json", ["not_json"]),
        ([with_unknown_tools(1)] * 2, {}, "no_progress", ["unknown_tool"]),
        ([with_unknown_tools(3), with_unknown_tools(2)], {"rounds": 2}, "out_of_rounds", ["unknown_tool"] * 2),
        ([{**with_unknown_tools(1), "metadata": "word " * 2000}], {"tokens": 2000}, "out_of_tokens", ["unknown_tool"]),
        ([ModelResponse(parts=[TextPart('{"steps": [')], finish_reason="length")], {}, "reply_too_long", []),
        (
            [ModelResponse(parts=[TextPart(json.dumps(GOOD))], finish_reason="content_filter")],
            {},
            "reply_cut_short",
            [],
        ),
        (
            [ModelResponse(parts=[TextPart("{}")], provider_details={"finish_reason": "abort"})],
            {},
            "reply_cut_short",
            [],
        ),
        ([], {"seconds": 0.01}, "out_of_time", []),
        ([{"question": "Which order?"}], {}, "missing_fact", []),
    ],
)
def test_it_stops_and_shows_what_is_missing(server, replies, limits, code, left):
    script = Script(*replies)
    with pytest.raises(PlanningStopped) as stop:
        draft(server, script, limits=Limits(**limits))
    assert (stop.value.code, [problem.code for problem in stop.value.problems], script.replies) == (code, left, [])


def test_it_asks_for_a_fact_and_cannot_reword_the_users(server):
    script = Script({"question": "Which order?"}, {**GOOD, "goal": "Mine", "facts": {"cap": 999, "order": "W7"}})
    document = draft(server, script, {"cap": 5}, ask={"Which order?": "W7"}.get)
    assert "W7" in script.prompts[1]
    assert (document["goal"], document["facts"]) == ("The goal", {"cap": 5, "order": "W7"})


def test_it_patches_on_request_and_works_think_steps(server):
    choose = step("choose", "think", objective="Pick a colour", output_schema={"type": "object"})
    plan = server.submit([choose], "careful")
    plan.decide(plan.gate(kind="review"), "reject", comment="Also write a note")
    note = step("note", "think", ["choose"], objective="Write a note")
    script = Script(
        {"why": "Asked for", "patch": [{"op": "replace", "step": note}]},
        {"why": "Asked for", "patch": [{"op": "insert", "step": note}]},
        {"colour": "teal"},
        "It is teal.",
    )
    working = aside(planning, server, script, lambda planner: planner.see_through(plan.id), "careful")
    decide(server, open_gate(server, plan.id))
    done = working.result(60)
    assert (done.state, [step.output for step in done.steps]) == ("succeeded", [{"colour": "teal"}, "It is teal."])
    assert "Also write a note" in script.prompts[0]
    assert "teal" in script.prompts[3]


def test_replans_are_bounded(server):
    plan = server.submit([step("a", "think")], success_checks=[{"id": "c", "check": "steps.a == 'yes'"}])
    script = Script(
        "no", {"why": "Again", "patch": [{"op": "replace", "step": step("a", "think", objective="Agree")}]}, "no"
    )
    with pytest.raises(PlanningStopped, match="After 1 replans"):
        planning(server, script, lambda planner: planner.see_through(plan.id), limits=Limits(replans=1))


def test_the_command_talks_to_an_openai_compatible_server(server, start, outside):
    plan = {"assumptions": {"tone": "A friendly tone is wanted"}, "steps": [step("a", "think", objective="Greet")]}
    replies = [json.dumps(plan), "Hello"]

    def completion(call):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": replies.pop(0)}}
        return 200, {"id": "1", "object": "chat.completion", "created": 1, "model": "tiny", "choices": [choice]}

    outside.answers["/v1/chat/completions"] = completion
    options = "--model", "tiny", "--base-url", outside.url("/v1"), "--plan-id", "planned"
    process = start(AGENT, "plan", "Say hello", *options, OPENAI_API_KEY="for-another-provider")
    err = process.communicate(timeout=90)[1]
    assert (process.returncode, err) == (0, "Assumes tone: A friendly tone is wanted\n")
    assert driver(server, "planned").step("a")["output"] == "Hello"
    assert "for-another-provider" not in outside.calls[0].headers["Authorization"]


BUSY = 429, {"error": {"message": "Slow down", "code": "rate_limit_exceeded"}}, {"Retry-After": "0"}


def said(text, finish_reason="stop"):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text}}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": "tiny", "choices": [choice]}
    return 200, body, {"Content-Type": "application/json"}


@pytest.fixture
def think(server, outside):
    """Works a `think` step with a compatible server that gives these answers in turn."""

    def work(*answers):
        answers, plan = list(answers), server.submit([step("a", "think", on_failure="abort")])
        outside.answers["/v1/chat/completions"] = lambda _: answers.pop(0)

        async def run():
            async with (
                AsyncOpenAI(base_url=outside.url("/v1"), api_key="none", max_retries=0) as openai,
                AsyncClient(server.url, server.tokens["agent"]) as client,
            ):
                model = OpenAIChatModel("tiny", provider=OpenAIProvider(openai_client=openai))
                await Planner(client, model, limits=Limits(reply_tokens=500)).see_through(plan.id)

        asyncio.run(run())
        assert not answers
        return plan

    return work


@pytest.mark.parametrize(("refusals", "attempts"), [(3, 1), (4, 2)])
def test_a_rate_limit_is_waited_out(think, refusals, attempts):
    plan = think(*[BUSY] * refusals, said("Hello \ud83d"))
    assert (plan.step("a")["output"], len(plan.events("attempt.started"))) == ("Hello \ufffd", attempts)


def test_a_spent_quota_is_not_waited_out(think):
    assert think((429, {"error": {"message": "Pay up", "code": "insufficient_quota"}})).failure("a") == "model_failed"


def test_a_filtered_reply_is_not_a_result(think):
    assert think(said("The customer wants", "content_filter")).failure("a") == "reply_cut_short"


def test_the_reply_limit_goes_under_the_name_that_the_server_knows(think, outside):
    think((400, {"error": {"message": "Use 'max_completion_tokens' instead."}}), said("Hello"))
    limits = [(call.args.get("max_tokens"), call.args.get("max_completion_tokens")) for call in outside.calls]
    assert limits == [(500, None), (None, 500)]
