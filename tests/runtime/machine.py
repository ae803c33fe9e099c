"""A state machine that plays agent, reviewers, operator and clock against one plan, through the runtime's functions."""

import contextlib

import pytest
from django.core.exceptions import PermissionDenied
from django.db import transaction
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from accounts.models import User
from accounts.users import change_user
from approvals.decide import decide
from approvals.edit import edit
from approvals.revoke import revoke
from ledger.canonical import canonical
from plans import progress
from plans.core.problems import InvalidDocument
from plans.core.results import Result
from plans.errors import Refusal
from plans.models import Gate
from plans.runtime import control
from plans.runtime.claim import claim, wanted
from plans.runtime.finish import finish
from plans.runtime.propose import propose
from plans.runtime.submit import submit
from tests.runtime.promises import POLICIES, Observer
from tests.support.local import Local

PEOPLE = ["finance-1", "finance-2", "reviewer"]
# Hypothesis is asked for plain numbers, and the state gives them meaning. So few moves are wasted on nothing.
picks = st.integers(0, 59)
refusals = (Refusal, InvalidDocument, PermissionDenied)


def pick(items, number):
    items = list(items)
    return items[number % len(items)] if items else None


def random_step(random, id, earlier):
    def call():
        amount = random.choice(
            [5, 5.0, 90, 200, "${facts.fee}"] + [f"${{steps.{source}.n}}" for source in earlier[-1:]]
        )
        return {"tool": random.choice(["read", "read", "write", "put", "pay", "pay"]), "args": {"amount": amount}}

    def dependency(source):
        return random.choice(
            [
                source,
                source,
                {"step": source, "kind": "control", "when": f"steps.{source}.n > 1"},
                {"step": source, "kind": "control", "optional": True},
                {"step": source, "kind": "approval", "group": "finance"},
                {"step": source, "kind": "resource", "resource": "till"},
            ]
        )

    sources = random.sample(earlier, min(len(earlier), random.choice([0, 0, 1, 2])))
    extras = [
        {"depends_on": [*map(dependency, sources), {"kind": "resource", "resource": "till"}]},
        {"checkpoint": random.choice(["looks_right", {"rules": [{"check": "output.n < 3"}]}])},
        {"on_failure": "retry_or_alternative", "alternative": call()},
        {"on_failure": random.choice(["continue", "continue", "clarify", "abort"])},
        {"compensate": {"tool": "write", "args": {"amount": 1, "of": id}}},
        {"join": random.choice(["any", "settled"])},
        {"assumes": ["stock"]},
    ]
    step = {"id": id, **call(), "depends_on": [dependency(source) for source in sources]}
    step["budget"] = {"max_cost": 1, "timeout": 60, "max_attempts": 2}
    for extra in random.sample(extras, 2):
        step |= extra
    return step


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.exits = contextlib.ExitStack()
        self.exits.enter_context(transaction.atomic())
        self.exits.callback(transaction.set_rollback, True)
        self.world = Local(self.exits.enter_context(pytest.MonkeyPatch.context()))
        self.users = {user.name: user for user in User.objects.all()}
        self.out, self.added, self.observer = [], 0, None

    def teardown(self):
        with self.exits:
            if self.observer:
                self.observer.check_ledger()

    @property
    def plan(self):
        return self.observer.plan

    @initialize(random=st.randoms(use_true_random=True), size=st.integers(2, 6), policy=st.sampled_from(list(POLICIES)))
    def submit(self, random, size, policy):
        ids = [f"s{n}" for n in range(size)]
        document = {
            "goal": "A goal",
            "facts": {"fee": 5},
            "assumptions": {"stock": "It is in stock"},
            "budget": {"max_cost": size * 2 + 2, "max_parallel": 3},
            "success_checks": random.choice([[], ["It reads well"]]),
            "steps": [random_step(random, id, ids[:n]) for n, id in enumerate(ids)],
        }
        self.world.apply_policy(**POLICIES["lenient"].fields)
        self.agent = self.users[random.choice(["agent", "agent", "careful"])]
        self.observer = Observer(submit(self.agent, canonical(document).encode())[0])
        self.change_policy(policy)

    @rule(times=st.integers(1, 3))
    def claim(self, times):
        for _ in range(times):
            if found := claim(self.plan.pk, self.agent, wanted()):
                self.observer.check_claim(found)
                self.out.append(found.attempt)

    @rule(
        which=picks,
        n=st.integers(1, 3),
        kind=st.sampled_from([None] * 5 + ["retryable", "waiting", "business", "partial", "escalate", "unknown"]),
    )
    def report(self, which, n, kind):
        """The attempt may have been fenced long ago, which makes this a late result."""
        if attempt := pick(self.out, which):
            self.out.remove(attempt)
            result = {
                "status": "failed" if kind else "succeeded",
                "output": {"n": n},
                "failure": kind and {"kind": kind},
            }
            with contextlib.suppress(Refusal):
                finish(attempt, self.agent, Result.parse(result))
            self.observer.note_result(attempt, kind)

    @rule(which=picks, n=st.integers(1, 3))
    def get_on_with_it(self, which, n):
        """The happy path, so that runs get deep into their plans."""
        for person in PEOPLE[:2]:
            self.decide(which, person, "approve")
        self.claim(1)
        self.report(len(self.out) - 1, n, None)

    @rule(which=picks, person=st.sampled_from(PEOPLE), decision=st.sampled_from(["approve"] * 3 + ["reject", "keep"]))
    def decide(self, which, person, decision):
        if gate := pick(self.plan.gates.open().order_by("pk"), which):
            with contextlib.suppress(*refusals):
                decide(gate, self.users[person], decision, gate.digest, "Checked")
                self.observer.note_decision(gate, person, decision)

    @rule(which=picks, amount=st.sampled_from([5, 90, 200, 900]))
    def edit(self, which, amount):
        if gate := pick(self.plan.gates.open().filter(kind="step").order_by("pk"), which):
            with contextlib.suppress(*refusals), self.observer.replanning():
                edit(gate, self.users["finance-1"], gate.digest, {"amount": amount})

    @rule(which=picks)
    def revoke(self, which):
        if gate := pick(self.plan.gates.filter(kind="step", state=Gate.State.APPROVED).order_by("pk"), which):
            with contextlib.suppress(*refusals):
                revoke(gate, self.users["admin"], "Wrong customer")
                self.observer.note_revocation(gate)

    @rule(seconds=st.sampled_from([3, 3, 70, 70, 700]))
    def wait(self, seconds):
        self.world.wait(seconds)

    @rule(move=st.sampled_from(["pause", "resume", "resume", "resume", "resume", "resume", "cancel"]))
    def steer(self, move):
        with contextlib.suppress(*refusals):
            getattr(control, move)(self.plan, self.users["admin"])

    @rule(name=st.sampled_from(list(POLICIES)))
    def change_policy(self, name):
        self.observer.policy = POLICIES[name]
        self.world.apply_policy(**POLICIES[name].fields)

    @rule(person=st.sampled_from(PEOPLE), is_active=st.booleans())
    def come_or_go(self, person, is_active):
        change_user(None, self.users[person], is_active=is_active)

    @rule(limit=st.sampled_from([100, 300]))
    def add_constraint(self, limit):
        with contextlib.suppress(*refusals):
            control.add_constraint(self.plan, self.users["admin"], {"tool": "pay", "check": f"args.amount <= {limit}"})
            self.observer.cap = min(self.observer.cap, limit)

    @rule()
    def falsify_assumption(self):
        with contextlib.suppress(*refusals):
            control.report(self.plan, self.agent, "assumption_falsified", "It is sold out", [], ["stock"])

    @rule(
        random=st.randoms(use_true_random=True),
        op=st.sampled_from(["retry", "retry", "replace", "insert", "cancel", "set"]),
    )
    def replan(self, random, op):
        plan = self.plan
        ids = list(graph.nodes) if (graph := progress.active_graph(plan)) else ["s0"]
        index = random.randrange(len(ids))
        self.added += 1
        patch = {
            "retry": [],
            "replace": [{"op": "replace", "step": random_step(random, ids[index], ids[:index])}],
            "insert": [{"op": "insert", "step": random_step(random, f"new{self.added}", ids)}],
            "cancel": [{"op": "cancel", "id": ids[-1]}],
            "set": [{"op": "set", "field": "facts", "value": {"fee": random.choice([5, 200])}}],
        }[op]
        patch.append({"op": "set", "field": "budget", "value": {"max_cost": float(plan.spent) + 12, "max_parallel": 3}})
        resolves = [trigger.pk for trigger in progress.open_triggers(plan)]
        with contextlib.suppress(*refusals), self.observer.replanning():
            propose(
                plan,
                self.agent,
                {"base_version": plan.version or 1, "why": "Why", "resolves": resolves, "patch": patch},
            )

    @invariant()
    def promises_hold(self):
        self.observer.check_state()
