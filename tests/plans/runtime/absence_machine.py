"""A state machine in which people come and go while gates escalate. It keeps its own books of who may decide."""

import contextlib
from collections import defaultdict
from datetime import timedelta
from random import Random

import pytest
from django.db import transaction
from django.utils import timezone

from accounts.absence import set_away
from accounts.memberships import add_until, end_early
from accounts.models import User
from plans.models import Gate
from plans.queries.verify_ledger import verify_ledger
from tests.support.api import pay, step
from tests.support.local import Local
from tests.support.machines import invariant

HOUR = timedelta(hours=1)
# From what age each group may decide. Nothing falls on a whole hour, where the real clock would tip it.
AGES = {"finance": 0 * HOUR, "legal": 1.5 * HOUR, "board": 3.5 * HOUR}
LEVELS = [{"after": age.total_seconds(), "group": group} for group, age in AGES.items() if age]
DEFAULT_EXPIRY = 7.5 * HOUR
PEOPLE = {"finance-1": {"finance"}, "lawyer": {"legal"}, "chair": {"board"}, "reviewer": set()}


class AbsenceMachine:
    """A payment's rule asks for two of finance. At the other steps only the plan asks for finance."""

    moves = {"submit": 4, "approve": 20, "claim": 5, "join": 6, "leave": 1, "go_away": 2, "wait": 3, "drift": 4}

    def __init__(self):
        self.exits = contextlib.ExitStack()
        self.exits.enter_context(transaction.atomic())
        self.exits.callback(transaction.set_rollback, True)
        self.world = Local(self.exits.enter_context(pytest.MonkeyPatch.context()))
        self.ends, self.approvals, self.waiting = {}, defaultdict(set), []
        self.is_timer_late = False

    def teardown(self):
        with self.exits:
            verify_ledger()

    def begin(self, seed):
        self.random, self.world.reader = Random(seed), "admin"
        for name in ("lawyer", "chair"):
            self.world.add_user(name, "reviewer", PEOPLE[name])
        self.world.apply_policy(
            rules=[{"id": "two", "tool": "pay", "require": {"group": "finance", "quorum": 2, "escalate": LEVELS}}],
            gate_defaults={"expires": DEFAULT_EXPIRY.total_seconds(), "escalate": LEVELS},
            agents={"agent": {"seen_by": ["finance", "board"]}},
        )
        self.submit()

    def move(self, name):
        getattr(self, name)()

    def counts(self, person, gate):
        now = timezone.now()
        groups = PEOPLE[person] | {group for (name, group), end in self.ends.items() if name == person and now < end}
        is_asked = gate.step.step_id == "pay" or groups & {"finance", "board"}
        return bool(is_asked) and any(now - gate.opened_at >= AGES[group] for group in groups)

    def submit(self):
        plan = self.world.submit([pay("pay"), step("asked", after=[{"kind": "approval", "group": "finance"}])])
        self.waiting += [(plan, gate) for gate in Gate.objects.filter(plan__plan_id=plan.id).order_by("pk")]

    def approve(self):
        if not (gates := [gate for _, gate in self.waiting if Gate.objects.open().filter(pk=gate.pk).exists()]):
            return
        gate, person = self.random.choice(gates), self.random.choice(list(PEOPLE))
        body = {"decision": "approve", "digest": gate.digest}
        status = self.world.send(person, "POST", f"/gates/{gate.pk}/decisions", body).status_code
        is_uninvited = status == 404 and self.is_timer_late  # it is the timer that shows a gate to another team
        is_right = is_uninvited or (status not in (403, 404)) == self.counts(person, gate)
        assert is_right, "someone's authority is not what it should be"
        if status == 200:
            self.approvals[gate.pk].add(person)

    def claim(self):
        for plan, gate in list(self.waiting):
            if claim := plan.claim(gate.step.step_id):
                count = sum(self.counts(person, gate) for person in self.approvals[gate.pk])
                assert count >= (2 if gate.step.step_id == "pay" else 1), "a call left on an approval that had lapsed"
                plan.finish(claim)
                self.waiting.remove((plan, gate))

    def join(self):
        person, group = self.random.choice(list(PEOPLE)), self.random.choice(list(AGES))
        if group not in PEOPLE[person]:
            self.ends[person, group] = end = timezone.now() + self.random.choice([0.5, 0.5, 2.5]) * HOUR
            add_until(None, User.objects.get(name=person), group, end)

    def leave(self):
        if self.ends:
            (person, group), _ = self.ends.popitem()
            end_early(None, User.objects.get(name=person), group)

    def go_away(self):
        set_away(User.objects.get(name=self.random.choice(list(PEOPLE))), timezone.now() + 2.5 * HOUR)

    def wait(self):
        self.world.wait(HOUR.total_seconds())
        self.is_timer_late = False

    def drift(self):
        """The clock moves, and no timer runs."""
        self.world.skipped += HOUR
        self.is_timer_late = True

    @invariant
    def time_approves_nothing(self):
        approved = Gate.objects.filter(state="approved").values_list("pk", flat=True)
        assert all(self.approvals[pk] for pk in approved), "a gate was approved by nobody"
