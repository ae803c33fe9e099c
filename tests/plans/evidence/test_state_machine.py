"""Two runs of one agent read, ask, wait and write in any order. Books of the test's own say what may start."""

from random import Random

import pytest

from plans.runtime.scheduling import claim
from tests.support.evidence import RULES, TOOLS, Talk

PEOPLE = ("reviewer", "finance-1")


class Machine:
    def __init__(self, api, seed):
        self.api, self.random, self.talks = api, Random(seed), [Talk(api), Talk(api)]
        self.changes = {"A": 0, "B": 0}  # how often each order has been changed
        self.waiting, self.acts_for, self.approver = {}, {}, {}

    def play(self, moves):
        for number in range(moves):
            talk, order = self.random.choice(self.talks), self.random.choice("AB")
            move = self.random.choices(
                [self.read, self.ask, self.approve, self.retry, self.name, self.reapply], [4, 4, 3, 3, 1, 0.3]
            )
            move[0](talk, order, f"call-{number}")

    def read(self, talk, order, _):
        talk.make("get_order", {"order_id": order}, {"state": "open", "changes": self.changes[order]})

    def ask(self, talk, order, id, tool=None):
        tool = tool or self.random.choice(["cancel", "move"])
        answer = talk.ask(tool, {"order_id": order, "note": id}, call_id=id)
        self.waiting.pop(id, None)
        if answer["state"] == "waiting":
            self.waiting[id] = talk, order, tool, answer["gate"]
        elif answer["state"] == "run":
            preview = talk.api.call("admin", "GET", f"/plans/{talk.id}/events?limit=1000")["items"]
            read_from = next(
                each["data"]["read_from"] for each in reversed(preview) if each["type"] == "attempt.started"
            )
            assert talk.step(read_from["order"])["output"]["changes"] == self.changes[order], "it ran on a stale read"
            assert self.approver.get(id, "") != self.acts_for.get(talk.id), "its own requester approved it"
            talk.report(answer)
            self.changes[order] += 1

    def approve(self, *_):
        for id, (*_, gate) in self.waiting.items():
            body, person = {"decision": "approve", "digest": gate and gate["digest"]}, self.random.choice(PEOPLE)
            is_open = gate and self.api.call("admin", "GET", f"/gates/{gate['id']}")["state"] == "open"
            if is_open and self.api.send(person, "POST", f"/gates/{gate['id']}/decisions", body).status_code == 200:
                self.approver[id] = person

    def retry(self, *_):
        for id, (talk, order, tool, _) in list(self.waiting.items()):
            self.ask(talk, order, id, tool)

    def name(self, talk, *_):
        talk.make("fetch", {}, on_behalf_of=self.acts_for.setdefault(talk.id, self.random.choice(PEOPLE)))

    def reapply(self, _talk, _order, id):
        self.api.apply_policy(tools=TOOLS | {id: {"risk": "read"}}, rules=RULES)


def play(api):
    for seed in range(3):
        Machine(api, seed).play(60)


@pytest.mark.slow
def test_no_call_starts_on_a_stale_read_or_on_its_requesters_approval(api):
    play(api)


@pytest.mark.slow
@pytest.mark.once
def test_it_finds_a_stale_read(api, monkeypatch):
    monkeypatch.setattr(claim, "require_still_fresh", lambda *_: None)
    with pytest.raises(AssertionError, match="stale read"):
        play(api)
