import asyncio
import json

import pytest
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from plangate_client import AsyncClient
from plangate_client.planner import Limits, Planner, PlanningStopped
from tests.client.parts import AGENT, aside, decide, driver, open_gate
from tests.support.api import step

pytestmark = pytest.mark.once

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
