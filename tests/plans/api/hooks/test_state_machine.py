"""An assistant whose events are lost, late and doubled, among reviewers, an operator and a clock."""

import contextlib
import itertools
from collections import Counter
from random import Random

import pytest
from django.db import transaction

from ledger.canonical import sha256
from ledger.verify_database import verify_database
from plangate.examples.assistant import policy_for
from plans.api.hooks import reports
from plans.api.hooks.call_requests import HookCallRequest
from plans.core.verify.allowed_calls import AllowedCalls
from plans.core.verify.replay import replay
from plans.models import Attempt, Call, Gate, Plan
from plans.runtime.actions import report_call, request_call, withdraw_calls
from plans.runtime.actions.apply_policy import apply_policy
from tests.support.hooks import STOPPED, Conversation
from tests.support.local import Local
from tests.support.machines import RUNS, invariant, run

MOVES = {"ask": 10, "skip_asking": 1, "deliver": 14, "decide": 5, "allow": 1, "halt": 1, "wait": 1}
# Each with the grants that it needs. No grant will do for a push.
LINES = {"ls": set(), "make": {"make"}, "make && ls && tox": {"make", "tox"}, "git push": {"a person"}}


class Hooks:
    moves = MOVES

    def __init__(self):
        self.exits = contextlib.ExitStack()
        self.exits.enter_context(transaction.atomic())
        self.exits.callback(transaction.set_rollback, True)
        self.api = Local(self.exits.enter_context(pytest.MonkeyPatch.context()))
        apply_policy(policy_for("agent").encode(), "yaml")
        self.talk, self.ids = Conversation(self.api), itertools.count()
        self.on_the_way, self.approved, self.granted, self.is_halted = [], Counter(), set(), False
        self.made, self.reported, self.defied = set(), set(), set()

    def teardown(self):
        with self.exits:
            verify_database(new_check=AllowedCalls)
            assert replay(self.talk.events()).states == self.talk.states()

    def begin(self, seed):
        self.random = Random(seed)

    def move(self, name):
        getattr(self, name)()

    def new_call(self):
        line, folder = self.random.choice(list(LINES)), self.random.choice(["/project", "/project/sub"])
        return {
            "tool_name": "Bash",
            "tool_input": {"command": line},
            "tool_use_id": f"t{next(self.ids)}",
            "cwd": folder,
        }

    def ask(self):
        call = self.new_call()
        answers = [self.talk.hook("PreToolUse", **call) for _ in range(self.random.choice([1, 1, 1, 2]))]
        through = sum(answer.get("permissionDecision") != "deny" for answer in answers)
        assert through <= 1, "it was let through twice"
        if through:
            line = call["tool_input"]["command"]
            assert not self.is_halted, "a halted agent's call was let through"
            if not LINES[line] <= self.granted:
                assert self.approved[line, call["cwd"]], "nobody approved it in that folder"
                self.approved[line, call["cwd"]] -= 1
        is_made = self.random.random() < (0.85 if through else 0.15)
        self.defied |= {call["tool_use_id"]} if is_made and not through else set()
        self.finish(call, is_made)

    def skip_asking(self):
        call = self.new_call()
        self.defied |= {call["tool_use_id"]} if call["tool_input"]["command"] == "git push" else set()
        self.finish(call, is_made=True)

    def finish(self, call, is_made):
        """Each event is sent no, one or two times, and arrives whenever `deliver` picks it."""
        events = [("PostToolBatch", {"tool_calls": [call | {"tool_response": "Output" if is_made else STOPPED}]})]
        if is_made:
            self.made.add(call["tool_use_id"])
            events.append((self.random.choice(["PostToolUse", "PostToolUseFailure"]), call))
        self.on_the_way += [event for event in events for _ in range(self.random.choice([0, 1, 1, 1, 2]))]

    def deliver(self):
        if self.on_the_way:
            event, fields = self.on_the_way.pop(self.random.randrange(len(self.on_the_way)))
            self.talk.hook(event, **fields)
            self.reported |= {fields["tool_use_id"]} if event != "PostToolBatch" else set()

    def decide(self):
        if gates := [gate for gate in self.talk.gates() if gate["kind"] in ("step", "unapproved")]:
            gate, decision = self.random.choice(gates), self.random.choice(["approve", "approve", "reject"])
            self.talk.decide(gate, decision)
            call = gate["preview"]["args"]["command"], gate["preview"]["workspace"]["folder"]
            self.approved[call] += (gate["kind"], decision) == ("step", "approve")

    def allow(self):
        self.granted.add(command := self.random.choice(["make", "tox"]))
        self.talk.allow("Bash", command={"commands": [command]})

    def halt(self):
        self.is_halted = not self.is_halted
        path, status = ("/halts", 200) if self.is_halted else ("/halts/lift", 204)
        self.api.call("admin", "POST", path, {"agent": "agent"}, status)

    def wait(self):
        self.api.wait(5 * 3600)
        self.granted.clear()

    @invariant
    def the_record_says_what_happened(self):
        calls = {call.key: call for call in Call.objects.select_related("step")}
        attempts = {attempt.step_id: attempt for attempt in Attempt.objects.all()}
        gates = Counter(Gate.objects.values_list("step__pk", "kind"))
        for id in self.made:
            call = calls.get(sha256(id))
            attempt = call and attempts.get(call.step_id)
            assert not attempt or attempt.outcome != "nothing", "a call that was made reads as not made"
            if id in self.reported:
                assert attempt, "a report left no trace"
                assert call.step.state == "succeeded" or call.step.failure["code"] == "failed", "it is not corrected"
                assert id not in self.defied or gates[call.step_id, "unapproved"] == 1, "nobody was told"
        assert sum(attempt.outcome == "happened" for attempt in attempts.values()) == len(self.reported)
        assert Plan.objects.get().running == sum(attempt.state == "running" for attempt in attempts.values())
        for call in calls.values():
            if call.step and call.step.state == "ready":
                assert call.step.gate_id or call.step.allowance_id, "a call that was given up stays ready"


@pytest.mark.slow
def test_the_record_holds_whatever_becomes_of_the_events(db):
    run(RUNS // 3, Hooks)


def _nothing(*_):
    return None


def _without_the_folder(request, policy, real=request_call.CallRequest.fingerprints):
    return real(request.model_copy(update={"place": {}}), policy)


# What is taken out and what stands in for it, the complaint, and the moves that show it.
FAULTS = {
    "a folder that is not bound": ((HookCallRequest, "fingerprints", _without_the_folder), "that folder", "ask decide"),
    "a report that is dropped": ((reports, "report_unasked_call", _nothing), "no trace", "skip_asking deliver"),
    "silence taken for not made": ((reports, "UNREPORTED", report_call.NOT_MADE), "reads as not made", "ask deliver"),
    "a late report that is only filed": ((report_call, "correct_step", _nothing), "not corrected", "ask wait deliver"),
    "a call that is left behind": ((withdraw_calls, "withdraw_given_up", _nothing), "stays ready", "halt ask"),
}


@pytest.mark.once
@pytest.mark.parametrize("fault", FAULTS)
def test_it_finds(db, monkeypatch, fault):
    removal, complaint, moves = FAULTS[fault]
    monkeypatch.setattr(*removal)
    with pytest.raises(AssertionError, match=complaint):
        run(40, type("Narrowed", (Hooks,), {"moves": dict.fromkeys(moves.split(), 1)}))
