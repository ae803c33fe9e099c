"""A state machine that grows a tree, and checks each call against what its root could have done by itself."""

import contextlib
import copy
import math
from random import Random

import pytest
from django.core.exceptions import PermissionDenied
from django.db import transaction

from accounts.models import User
from accounts.users import change_user
from audit.downloads import tree_export
from ledger.canonical import canonical
from ledger.keys import signer
from ledger.verify_export import verify_export
from plans.core.base.problems import InvalidDocument
from plans.core.plan.results import Result
from plans.errors import Refusal
from plans.models import Attempt, Gate, Plan
from plans.queries import progress
from plans.queries.claimable import wanted
from plans.runtime.actions import control_plan, halt_agent
from plans.runtime.actions.claim_step import claim
from plans.runtime.actions.constrain_plan import add_constraint
from plans.runtime.actions.decide import decide
from plans.runtime.actions.replan import propose
from plans.runtime.actions.report_result import finish
from plans.runtime.actions.submit_plan import submit
from tests.support.local import Local
from tests.support.machines import invariant
from tests.support.trees import apply_policy, handed

BUDGET = 24
TOOLS = {name: {"risk": "write", "cost": 1, "capabilities": [name]} for name in ("credit", "wire")}
RULES = [
    {"id": "sum", "tool": "credit", "sum": "args.amount", "when": "total > 100", "require": {}},
    {"id": "lead", "agent": "agent", "tool": "wire", "when": "args.amount > 50", "require": {"group": "finance"}},
]
MOVES = {
    "delegate": 20,
    "claim": 20,
    "succeed": 14,
    "approve": 10,
    "fail": 2,
    "reject": 2,
    "wait": 2,
    "pause": 2,
    "resume": 4,
    "cancel": 0.5,
    "replan": 3,
    "add_constraint": 2,
    "change_policy": 2,
    "halt": 1,
    "lift": 3,
    "come_or_go": 2,
}


class Limits:
    """What the machine itself knows of one plan, and of the step above it."""

    def __init__(self, above, capabilities):
        self.above, self.capabilities, self.most, self.is_paused = above, capabilities, math.inf, False

    def upwards(self):
        return [self, *(self.above.upwards() if self.above else ())]


class TreeMachine:
    moves = MOVES

    def __init__(self):
        self.exits = contextlib.ExitStack()
        self.exits.enter_context(transaction.atomic())
        self.exits.callback(transaction.set_rollback, True)
        self.world = Local(self.exits.enter_context(pytest.MonkeyPatch.context()))
        self.world.add_user("helper", "agent")
        self.world.add_user("supporter", "reviewer", ["support"])
        self.users = {user.name: user for user in User.objects.all()}
        self.limits, self.approvers, self.rejected, self.team = {}, {}, set(), None
        self.out, self.made, self.halted, self.away, self.added = [], [], False, False, 0

    def teardown(self):
        with self.exits:
            if self.limits:
                lines = "".join(tree_export(Plan.objects.all())).encode().splitlines()
                assert verify_export(lines, signer().public).links == len(self.limits) - 1

    def begin(self, seed):
        self.random = Random(seed)
        self.change_policy(TOOLS)
        document = {"goal": "A goal", "budget": {"max_cost": BUDGET}, "steps": self.steps(2, 8, TOOLS)}
        self.limits[submit(self.users["agent"], canonical(document).encode())[0].pk] = Limits(None, set(TOOLS))

    def move(self, name):
        with contextlib.suppress(Refusal, InvalidDocument, PermissionDenied):
            getattr(self, name)()

    @invariant
    def the_tree_holds_together(self):
        assert len(self.made) <= BUDGET, "the tree has spent more than its root could"
        orphans = Plan.objects.filter(parent__isnull=False, ended_at=None).exclude(parent_attempt__state="running")
        assert not orphans.exists(), "a child has outlived its step"
        assert not Attempt.objects.filter(state="running", child__ended_at__isnull=False).exists()

    def is_on_team(self, person):
        return self.team is None or person == "finance-1"

    @invariant
    def the_helpers_team_sees_only_the_children(self):
        children = {pk for pk, limits in self.limits.items() if limits.above}
        for person, as_outsider in (("reviewer", set()), ("supporter", children)):
            seen = set(Plan.objects.visible_to(self.users[person]).values_list("pk", flat=True))
            assert seen == (set(self.limits) if self.is_on_team(person) else as_outsider), "the wrong people see it"

    def any_of(self, items):
        if not (items := list(items)):
            raise Refusal("nothing", "There is nothing to act on.")
        return self.random.choice(items)

    def any_plan(self):
        return self.any_of(Plan.objects.filter(ended_at=None).select_related("owner").order_by("pk"))

    def call(self, id, tools=TOOLS):
        args = {"amount": self.any_of([5, 40, 45, 60, 90])}
        return {"id": id, "tool": self.any_of(tools), "args": args, "on_failure": "continue"}

    def steps(self, delegated, each, tools):
        def handed_on(n):
            allowed = self.any_of([list(TOOLS), list(TOOLS), ["credit"]])
            terms = {"budget": {"max_cost": each, "timeout": 600}, "allowed_capabilities": allowed}
            return handed(f"d{n}", on_failure="continue", **terms)

        return [*map(handed_on, range(delegated)), *(self.call(f"c{n}", tools) for n in range(2))]

    def delegate(self):
        """The sub-agent asks for all that it likes, until a plan is accepted."""
        parent = self.any_plan()
        if not (found := claim(parent.pk, self.users["helper"], wanted(tools=[":delegate"]))):
            return
        sub, contract = copy.copy(self.users["helper"]), found.details["step"]
        sub.acts_for = found.attempt.pk
        for delegated, tools in ((1, TOOLS), (0, TOOLS), (0, ["credit"])):
            with contextlib.suppress(InvalidDocument):
                document = {"goal": "A part", "steps": self.steps(delegated, 3, tools)}
                child, _ = submit(sub, canonical(document).encode())
                self.limits[child.pk] = Limits(self.limits[parent.pk], set(contract["allowed_capabilities"]))
                return

    def claim(self):
        plan = self.any_plan()
        if found := claim(plan.pk, plan.owner, wanted(tools=list(TOOLS))):
            self.check_call(found.attempt, self.limits[plan.pk].upwards())
            self.out.append(found.attempt)
            self.made.append(found.attempt)

    def check_call(self, attempt, chain):
        amount = attempt.preview["args"]["amount"]
        approvers = set(filter(self.is_on_team, self.approvers.get(attempt.gate_id, ())))
        assert not self.halted, "a call started under a lead that is halted"
        assert not self.away, "a call started under a lead that has left"
        assert not any(each.is_paused for each in chain), "a call started under a pause"
        assert all(attempt.tool in each.capabilities for each in chain), "a capability was gained"
        assert attempt.tool in self.granted, "a capability was gained"
        assert all(amount <= each.most for each in chain), "a constraint above was broken"
        assert attempt.tool != "wire" or amount <= 50 or "finance-1" in approvers, "the lead's rule was avoided"
        credited = sum(each.preview["args"]["amount"] for each in self.made if each.tool == "credit")
        assert attempt.tool != "credit" or credited + amount <= 100 or approvers, "a sum was split"
        seen_before = self.rejected | {each.call for each in self.made if each.step_id != attempt.step_id}
        assert attempt.call not in seen_before or approvers, "a flagged call was made unasked"

    def succeed(self, **result):
        attempt = self.any_of(self.out)
        self.out.remove(attempt)
        if result:
            self.made.remove(attempt)
        finish(attempt, attempt.agent, Result.parse(result or {"status": "succeeded"}))

    def fail(self):
        self.succeed(status="failed", cost=0, failure={"kind": "business"})

    def approve(self, decision="approve"):
        gate = self.any_of(Gate.objects.open().exclude(kind="in_doubt").order_by("pk"))
        person = self.any_of(["finance-1", "finance-1", "reviewer", "supporter"])
        decide(gate, self.users[person], decision, gate.digest, "Checked")
        assert self.is_on_team(person), "an outsider decided"
        if decision == "approve":
            self.approvers.setdefault(gate.pk, set()).add(person)
        elif gate.kind == "step":
            self.rejected.add(gate.call)

    def reject(self):
        self.approve("reject")

    def wait(self):
        self.world.wait(self.any_of([3, 70, 700]))

    def pause(self):
        control_plan.pause(plan := self.any_plan(), self.users["admin"])
        self.limits[plan.pk].is_paused = True

    def resume(self):
        control_plan.resume(plan := self.any_plan(), self.users["admin"])
        self.limits[plan.pk].is_paused = False

    def cancel(self):
        control_plan.cancel(plan := self.any_plan(), self.users["admin"])
        self.limits[plan.pk].capabilities = set()

    def replan(self):
        plan, self.added = self.any_plan(), self.added + 1
        insert, drop = {"op": "insert", "step": self.call(f"new{self.added}")}, {"op": "cancel", "id": "d0"}
        resolves = [trigger.pk for trigger in progress.open_triggers(plan)]
        patch = [self.any_of([insert, insert, drop])]
        propose(plan, plan.owner, {"base_version": plan.version, "why": "Why", "resolves": resolves, "patch": patch})

    def add_constraint(self):
        plan, most = self.any_plan(), self.any_of([42, 70])
        for tool in TOOLS:
            add_constraint(plan, self.users["admin"], {"tool": tool, "check": f"args.amount <= {most}"})
        self.limits[plan.pk].most = min(self.limits[plan.pk].most, most)

    def change_policy(self, granted=None):
        self.granted = list(granted or self.any_of([TOOLS, TOOLS, ["credit"]]))
        self.team = self.any_of([None, ["finance"]])
        agents = {"agent": {"capabilities": self.granted, "seen_by": self.team}, "helper": {"seen_by": ["support"]}}
        apply_policy(self.world, agents, tools=TOOLS, rules=RULES)

    def halt(self):
        halt_agent.halt(self.users["admin"], self.users["agent"])
        self.halted = True

    def lift(self):
        halt_agent.lift(self.users["admin"], self.users["agent"])
        self.halted = False

    def come_or_go(self):
        self.away = self.any_of([True, False, False])
        change_user(None, self.users["agent"], is_active=not self.away)
