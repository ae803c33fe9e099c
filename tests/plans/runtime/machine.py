"""A state machine that plays agent, reviewers, operator and clock against one plan, through the runtime's functions."""

import contextlib
from random import Random

import pytest
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q
from django.http import Http404

from accounts.models import User
from accounts.passkeys import keys
from accounts.users import change_user
from approvals.actions.reject_all import reject_all
from ledger.canonical import canonical
from plans.core.base.problems import InvalidDocument
from plans.core.evaluation import allowance_terms
from plans.core.evaluation.amendment import Amendment
from plans.core.plan.results import Result
from plans.errors import Refusal
from plans.models import Attempt, Gate, Plan
from plans.queries import progress
from plans.queries.amendments import version_to_amend
from plans.queries.authority import statement_to_sign
from plans.queries.claimable import wanted
from plans.runtime.actions import control_plan, halt_agent, request_call
from plans.runtime.actions.amend_plan import amend_plan, amend_review
from plans.runtime.actions.claim_step import claim
from plans.runtime.actions.constrain_plan import add_constraint
from plans.runtime.actions.decide import decide
from plans.runtime.actions.edit_call import edit
from plans.runtime.actions.purge_plan import purge_tree
from plans.runtime.actions.raise_trigger import report_trigger, withdraw_trigger
from plans.runtime.actions.replan import propose
from plans.runtime.actions.report_result import finish
from plans.runtime.actions.request_allowance import request_allowance
from plans.runtime.actions.revoke import revoke
from plans.runtime.actions.submit_plan import submit
from plans.runtime.scheduling.claim import Claim
from plans.storage.graphs import graph_of
from tests.plans.runtime.predictions import as_predicted, as_tried
from tests.plans.runtime.promises import POLICIES, REVIEW, Observer
from tests.plans.runtime.random_steps import random_step
from tests.support.api import policy_text
from tests.support.local import Local
from tests.support.machines import invariant
from tests.support.passkeys import enrolled, signature_of, stored

PEOPLE = ["finance-1", "finance-2", "reviewer"]
AGENTS = {name: {"review": review} for name, review in REVIEW.items()}
MOVES = {
    "claim": 20,
    "approve": 20,
    "succeed": 12,
    "fail": 6,
    "lose_result": 2,
    "wait": 8,
    "replan": 8,
    "feed_anew": 1,
    "change_policy": 4,
    "look_up": 8,
    "ask": 6,
    "come_or_go": 3,
    "change_groups": 4,
    "sign": 10,
    "lose_key": 1,
    "deactivate_agent": 2,
    "deny_it_happened": 4,
    "hold": 1,
    "withdraw_hold": 1,
    "meddle": 1,
    "halt": 1,
    "lift": 3,
    "reject_together": 0.5,
    "withdraw": 0.5,
    "allow": 4,
    "add_approval": 1,
    "revoke_allowance": 0.5,
    "reject": 3,
    "edit": 3,
    "open_amend_page": 2,
    "amend": 4,
    "approve_old_review": 1,
    "resume": 3,
    "keep": 2,
    "revoke": 1,
    "pause": 1,
    "add_constraint": 1,
    "falsify_assumption": 1,
    "cancel": 0.5,
}
# The moves by which a plan goes on as it was written.
PREDICTED = {"claim", "approve", "succeed", "look_up"}


class Machine:
    # A subclass may narrow these, to come to one kind of fault sooner.
    moves, agents, policies = MOVES, ("agent", "agent", "bold", "bold", "careful"), tuple(POLICIES)
    tools = ("read", "read", "write", "put", "pay", "pay")

    def __init__(self):
        self.exits = contextlib.ExitStack()
        self.exits.enter_context(transaction.atomic())
        self.exits.callback(transaction.set_rollback, True)
        self.world = Local(self.exits.enter_context(pytest.MonkeyPatch.context()))
        self.world.add_user("bold", "agent")
        self.world.apply_policy(agents=AGENTS)
        self.users = {user.name: user for user in User.objects.all()}
        self.out, self.added, self.observer, self.holders = [], 0, None, {}
        self.opened = {}  # by person, the version and the review that their page shows

    def teardown(self):
        with self.exits:
            if self.observer:
                self.observer.check_ledger()

    @property
    def plan(self):
        return self.observer.plan

    def begin(self, seed):
        self.random = random = Random(seed)
        ids = [f"s{n}" for n in range(random.randint(3, 7))]
        document = {
            "goal": "A goal",
            "open": random.random() < 0.4,
            "facts": {"fee": 5},
            "assumptions": {"stock": "It is in stock"},
            "budget": {"max_cost": len(ids) * 2, "max_parallel": 3},
            "success_checks": random.choice([[], ["It reads well"]]),
            "steps": [random_step(random, id, ids[:n], self.tools) for n, id in enumerate(ids)],
        }
        self.agent = self.users[random.choice(self.agents)]
        self.observer = Observer(submit(self.agent, canonical(document).encode())[0])
        self.change_policy()

    def move(self, name):
        checked = as_predicted(self.plan) if name in PREDICTED else contextlib.nullcontext()
        with checked, contextlib.suppress(Refusal, InvalidDocument, PermissionDenied):
            getattr(self, name)()

    @invariant
    def promises_hold(self):
        self.observer.check_state()

    def any_of(self, items):
        if not (items := list(items)):
            raise Refusal("nothing", "There is nothing to act on.")
        return self.random.choice(items)

    def claim(self):
        while found := claim(self.plan.pk, self.agent, wanted()):
            self.observer.check_claim(found)
            self.out.append(found.attempt)

    def ask(self):
        """Ids and calls are both few, so each comes again: as a replay, and under a new id."""
        number = self.random.randrange(6)
        tool, amount = ["write", "pay", "read"][number % 3], 90
        question = request_call.CallRequest(
            plan_id=self.plan.plan_id, call_id=f"c{number}", tool=tool, args={"amount": amount}
        )
        answer = request_call.request_call(self.agent, question)
        self.observer.note_answer(question.call_id, answer)
        if answer.state == "run":
            self.out.append(Attempt.objects.get(pk=answer.details["attempt_id"]))
            self.observer.check_claim(Claim(self.out[-1], None, {"step": {}}, {}, frozenset()))

    def withdraw(self):
        with contextlib.suppress(Http404):
            request_call.withdraw(self.agent, self.plan, f"c{self.random.randrange(6)}")

    def look_up(self):
        with self.observer.looking_up():
            self.world.work()

    def succeed(self, kind=None):
        """The attempt may have been fenced long ago, which makes this a late result."""
        attempt = self.any_of(self.out)
        self.out.remove(attempt)
        self.observer.note_result(attempt, kind)
        result = {"status": "failed", "failure": {"kind": kind}} if kind else {"status": "succeeded"}
        finish(attempt, self.agent, Result.parse({**result, "output": {"n": self.random.randint(1, 3)}}))

    def lose_result(self):
        self.succeed("unknown")

    def fail(self):
        self.succeed(self.any_of(["retryable", "waiting", "business", "partial", "error", "escalate", "unknown"]))

    def approve(self, decision="approve", **which):
        gate = self.any_of(self.plan.gates.open().filter(**which).order_by("pk"))
        for person in self.random.sample(PEOPLE, 2):
            decide(gate, self.users[person], decision, gate.digest, "Checked")
            self.observer.note_decision(gate, person, decision)

    def sign(self):
        """With a passkey, where a step waits or an allowance may yet take approvals."""
        gates = self.plan.gates.filter(Q(state="open", kind__in=["step", "in_doubt"]) | Q(kind="allowance"))
        gate, person = self.any_of(gates.order_by("pk")), self.any_of(PEOPLE)
        if person not in self.holders:
            self.holders[person] = enrolled(self.users[person])
        decision, device = "reject" if gate.kind == "in_doubt" else "approve", self.holders[person]
        before = list(gate.decisions.values_list("person", "passkey"))
        signature = signature_of(device, statement_to_sign(gate, gate.digest, decision, "Checked"))
        decide(gate, self.users[person], decision, gate.digest, "Checked", signature=signature)
        if list(gate.decisions.values_list("person", "passkey")) != before:  # a person decides once
            self.observer.note_decision(gate, person, decision, device.code)

    def lose_key(self):
        device = self.holders.pop(self.any_of(self.holders))
        keys.remove(None, stored(device))
        self.observer.lost_keys.add(device.code)

    def allow(self):
        """The agent asks, or a person grants one with the approval of a call."""
        limits = {"max_calls": self.any_of([1, 2, 3]), "max_total": {"amount": self.any_of([70, 150, 900])}}
        args = {"amount": {"max": self.any_of([60, 90, 500])}, "currency": {"any": True}}
        terms = allowance_terms.Terms(tool="pay", args=args, expires=600, standing=self.stands(), **limits)
        waiting = self.plan.gates.open().filter(kind="step").order_by("pk").first()
        if waiting is None or self.random.random() < 0.5:
            request_allowance(self.plan, self.agent, terms)
            return
        person = self.any_of(PEOPLE)
        decide(waiting, self.users[person], "approve", waiting.digest, allow=[terms])
        for gate in (waiting, *Gate.objects.filter(kind="allowance", decisions__person__name=person)):
            self.observer.note_decision(gate, person, "approve")

    def stands(self):
        return self.observer.policy.stands and self.random.random() < 0.8

    def pay_elsewhere(self):
        """One call in a plan of its own, which is made or else rejected. Half of those plans are then purged."""
        self.added += 1
        args = {"amount": self.any_of([5, 60, 90, 200])}
        question = request_call.CallRequest(call_id=f"e{self.added}", tool="pay", args=args)
        answer = request_call.request_call(self.agent, question)
        other = Plan.objects.get(pk=answer.plan_pk)
        if answer.state == "run":
            self.observer.check_claim_elsewhere(attempt := other.attempts.get())
            finish(attempt, self.agent, Result.parse({"status": "succeeded"}))
        elif (gate := other.gates.open().first()) and self.random.random() < 0.3:
            decide(gate, self.users["finance-2"], "reject", gate.digest, "Not that one")
            self.observer.note_decision(gate, "finance-2", "reject")
        elif gate:
            control_plan.cancel(other, self.users["admin"])
        if self.random.random() < 0.5:
            purge_tree(Plan.objects.get(pk=other.pk), lambda *_: None)

    def add_approval(self):
        gate, person = self.any_of(Gate.objects.filter(kind="allowance").order_by("pk")), self.any_of(PEOPLE)
        decide(gate, self.users[person], "approve", gate.digest)
        self.observer.note_decision(gate, person, "approve")

    def revoke_allowance(self):
        self.revoke("allowance")

    def deny_it_happened(self):
        self.approve("reject", kind="in_doubt")

    def reject(self):
        self.approve("reject")

    def keep(self):
        self.approve("keep")

    def edit(self):
        gate = self.any_of(self.plan.gates.open().filter(kind="step").order_by("pk"))
        with self.observer.replanning():
            edit(gate, self.users["finance-1"], gate.digest, {"amount": self.any_of([5, 90, 200, 900])})
        self.observer.note_seen()
        self.observer.amended.forget_value(gate.step.step_id)
        self.observer.refused.add(gate.call)

    def open_amend_page(self, person=None):
        """What they send later races with whatever happens until then."""
        plan = self.plan
        version, gate = version_to_amend(plan), plan.gates.open().filter(kind="review").first()
        self.opened[person or self.any_of(PEOPLE)] = self.any_of([version] if version else []), gate

    def amend(self):
        if (person := self.any_of(PEOPLE)) not in self.opened:
            self.open_amend_page(person)
        version, gate = self.opened.pop(person)
        graph, editor = graph_of(version.pk), self.users[person]
        id, amount = self.any_of(graph.nodes), self.any_of([5, 90, 200])
        changes = self.any_of([{"drop": [id]}, {"step_args": {id: {"amount": amount}}}, {"stop_at": [id]}])
        with self.observer.amended.amending(self.plan, version, graph, changes):
            if gate:
                amend_review(gate, editor, gate.digest, Amendment(**changes), "Not like that")
            else:
                amend_plan(self.plan, editor, version.number, Amendment(**changes), "Not like that")
        assert self.observer.is_on_team(editor), "an outsider amended"

    def approve_old_review(self):
        gate, before = self.any_of(self.plan.gates.filter(kind="review", state="void").order_by("pk")), self.plan
        with pytest.raises((Refusal, PermissionDenied)):
            decide(gate, self.users["admin"], "approve", gate.digest)
        assert self.plan.version == before.version

    def revoke(self, kind="step"):
        gate = self.any_of(Gate.objects.filter(kind=kind, state=Gate.State.APPROVED).order_by("pk"))
        revoke(gate, self.users["admin"], "Wrong customer")
        self.observer.note_revocation(gate)

    def wait(self):
        """Past a back-off, a timeout or an expiry."""
        self.world.wait(self.any_of([3, 3, 70, 70, 700]))

    def pause(self):
        control_plan.pause(self.plan, self.users["admin"])

    def meddle(self):
        person = self.users["reviewer"]
        is_seen = Plan.objects.visible_to(person).filter(pk=self.plan.pk).exists()
        assert is_seen == self.observer.is_on_team(person), "an outsider sees it"
        self.any_of([control_plan.pause, control_plan.resume])(self.plan, person)
        assert is_seen, "an outsider steered"

    def resume(self):
        control_plan.resume(self.plan, self.users["admin"])

    def cancel(self):
        control_plan.cancel(self.plan, self.users["admin"])

    def change_policy(self):
        self.observer.note_policy(POLICIES[self.any_of(self.policies)])
        with as_tried(self.plan, policy_text(agents=AGENTS, **self.observer.policy.fields)):
            self.world.apply_policy(agents=AGENTS, **self.observer.policy.fields)

    def come_or_go(self):
        away = self.any_of([*PEOPLE, None])
        for person in PEOPLE:
            change_user(None, self.users[person], is_active=person != away)

    def change_groups(self):
        change_user(None, self.users["finance-1"], groups=self.any_of([[], ["finance"], ["finance"]]))

    def deactivate_agent(self):
        self.agent = change_user(None, self.agent, is_active=self.any_of([False, True, True, True]))

    def halt(self):
        person, agent = self.any_of(["reviewer", "admin"]), self.any_of([self.agent, self.agent, None])
        halt_agent.halt(self.users[person], agent)
        self.observer.note_halt(person, agent)

    def lift(self):
        person, agent = self.any_of(["reviewer", "admin", "admin"]), self.any_of(self.observer.halts)
        halt_agent.lift(self.users[person], agent)
        self.observer.note_lifting(person, agent)

    def reject_together(self):
        doubts = set(self.plan.gates.open().filter(kind="in_doubt"))
        reject_all(self.users["finance-1"], self.agent, "It has run wild")
        assert self.observer.halts, "gates were rejected together with no halt"
        assert doubts <= set(self.plan.gates.open()), "a doubt was settled unseen"

    def hold(self):
        graph = progress.active_graph(self.plan)
        held = [self.any_of(graph.nodes if graph else ())]
        report_trigger(self.plan, self.users["admin"], "new_information", "That account is closed", held, [])

    def withdraw_hold(self):
        trigger = self.any_of(progress.open_triggers(self.plan))
        withdraw_trigger(self.plan, self.users[self.any_of(["admin", "agent"])], trigger.pk)
        assert trigger.is_a_hold_on(self.plan), "a trigger that no person raised was withdrawn"
        self.observer.amended.forget_unpublished()

    def add_constraint(self):
        limit = self.any_of([100, 300])
        add_constraint(self.plan, self.users["admin"], {"tool": "pay", "check": f"args.amount <= {limit}"})
        self.observer.cap = min(self.observer.cap, limit)

    def falsify_assumption(self):
        report_trigger(self.plan, self.agent, "assumption_falsified", "It is sold out", [], ["stock"])

    def feed_anew(self):
        """Make a step that others build on into a harmless-looking read."""
        graph = progress.active_graph(self.plan)
        id = self.any_of(id for id, dependents in (graph.dependents if graph else {}).items() if dependents)
        self.added += 1
        self.propose([{"op": "replace", "step": {"id": id, "tool": "read", "args": {"amount": self.added}}}])

    def replan(self):
        plan, random = self.plan, self.random
        ids = list(graph.nodes) if (graph := progress.active_graph(plan)) else ["s0"]
        index = random.randrange(len(ids))
        self.added += 1
        operations = [
            {"op": "replace", "step": random_step(random, ids[index], ids[:index], self.tools)},
            {"op": "insert", "step": random_step(random, f"new{self.added}", ids, self.tools)},
            {"op": "cancel", "id": ids[-1]},
            {"op": "set", "field": "facts", "value": {"fee": random.choice([5, 200])}},
        ]
        budget = {"op": "set", "field": "budget", "value": {"max_cost": float(plan.spent) + 14, "max_parallel": 3}}
        self.propose([*random.sample(operations, random.randint(0, 1)), *[budget][: random.random() < 0.4]])

    def propose(self, patch):
        plan = self.plan
        resolves = [trigger.pk for trigger in progress.open_triggers(plan)]
        proposal = {"base_version": plan.version or 1, "why": "A reason", "resolves": resolves, "patch": patch}
        with self.observer.replanning():
            propose(plan, self.agent, proposal)
