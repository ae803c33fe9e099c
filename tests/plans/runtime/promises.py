"""The promises, checked from the outside by an observer that keeps its own books."""

import contextlib
import math
from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from accounts.models import User
from ledger.canonical import digest
from ledger.models import Event
from plans.core.plan import joins
from plans.core.verify.replay import replay
from plans.models import Attempt, Plan, Slot, Step
from plans.models.in_force import numbered
from plans.queries import progress
from tests.plans.runtime import books
from tests.plans.runtime.amendment_promises import Amendments
from tests.support.allowances import STANDING, tools

REVIEW = {"agent": "never", "bold": "risky", "careful": "always"}


class Terms(NamedTuple):
    """A policy, and the same terms again in plain numbers for the observer."""

    fields: dict
    finance_quorum: int = 0
    most: float = math.inf
    most_unseen: float = math.inf
    context: dict | None = None
    allows: bool = False
    team: str | None = None
    wants_keys: bool = False
    stands: bool = False


TWO = {"group": "finance", "quorum": 2, "expires": 600}
POLICIES = {
    "lenient": Terms({}),
    "quorum": Terms(
        {"rules": [{"id": "two", "tool": "pay", "require": TWO}]},
        finance_quorum=2,
    ),
    "allowing": Terms({"tools": tools()}, allows=True),
    "allowing_two": Terms(
        {"tools": tools(), "rules": [{"id": "two", "tool": "pay", "require": TWO | {"allowances": True}}]},
        finance_quorum=2,
        allows=True,
    ),
    "standing": Terms({"tools": tools(allowances=STANDING)}, allows=True, stands=True),
    "standing_two": Terms(
        {
            "tools": tools(allowances=STANDING),
            "rules": [{"id": "two", "tool": "pay", "require": TWO | {"allowances": True}}],
        },
        finance_quorum=2,
        allows=True,
        stands=True,
    ),
    "signed": Terms(
        {
            "tools": tools(),
            "rules": [{"id": "key", "tool": "pay", "require": {"via": ["passkey"], "allowances": True}}],
        },
        allows=True,
        wants_keys=True,
    ),
    "strict": Terms(
        {
            "rules": [
                {"id": "most", "tool": "pay", "when": "args.amount > 500", "deny": "Too much"},
                {"id": "sum", "tool": "write", "sum": "args.amount", "when": "total > 100", "require": {}},
            ]
        },
        most=500,
        most_unseen=100,
    ),
    "team": Terms({"agent_defaults": {"seen_by": ["finance"]}}, team="finance"),
    **{name: Terms({"tools": books.looking_in(name)}, context={"order": name}) for name in ("old", "new")},
}


class Observer:
    def __init__(self, plan):
        self.pk, self.policy, self.cap = plan.pk, None, math.inf
        self.approvals = defaultdict(set)  # gate → the people who approved
        self.signed, self.lost_keys = defaultdict(dict), set()  # gate → the key with which each person approved
        self.sent_signed, self.denied_unsigned = set(), set()  # calls that needed a key; gates that may not send again
        self.previews, self.flags, self.revoked, self.taken_back = {}, {}, set(), set()
        self.refused = set()  # the calls that a person rejected or edited, in any plan
        self.calls, self.harmless, self.happened = [], set(), []
        self.effects, self.states, self.seq = set(), {}, 0
        self.seen = None  # the graph of the last version that a person reviewed or edited
        self.needed = {}  # call → how many of finance it needed when it was sent
        self.spent = {}  # call → the gates whose approval a doubt has used up
        self.answers, self.late = {}, set()  # call id → its final answer; the attempts that were fenced
        self.amended = Amendments()
        self.halts = {}  # an agent, or None for all → who set its halt
        self.granted, self.drawn = {}, defaultdict(dict)  # an allowance's gate → when; → each call's amount

    @property
    def plan(self):
        return Plan.objects.select_related("owner").get(pk=self.pk)

    def note_decision(self, gate, person, decision, key=None):
        assert self.is_on_team(User.objects.get(name=person)), "an outsider decided"
        if key and decision == "approve":
            self.signed[gate.pk][person] = key
        if gate.kind == "step" and decision == "approve":
            self.approvals[gate.pk].add(person)
            self.previews[gate.pk], self.flags[gate.pk] = gate.preview, gate.flags
        elif gate.kind == "allowance" and decision == "approve":
            self.approvals[gate.pk].add(person)
            self.previews[gate.pk] = gate.preview
            self.granted.setdefault(gate.pk, timezone.now())
        elif gate.kind == "step" and decision == "reject":
            self.refused.add(gate.call)
        elif gate.kind == "in_doubt" and decision == "reject":
            self.harmless.update(call.pk for call in self.calls if call.step_id == gate.step_id)
            attempt = gate.attempt
            if attempt.gate_id and attempt.call in self.sent_signed and not key:
                self.denied_unsigned.add(attempt.gate_id)
            if self.needed.get(attempt.call, 0) > ("finance" in User.objects.get(name=person).groups):
                self.spent.setdefault(attempt.call, set()).add(attempt.gate_id)
        elif gate.kind == "review" and decision == "approve":
            self.note_seen()
            self.amended.note_approved(self.seen)

    def note_policy(self, policy):
        self.policy = policy
        self.revoked.update(() if policy.allows else self.granted)
        self.revoked.update(pk for pk in self.granted if self.previews[pk].get("standing") and not policy.stands)

    def note_seen(self):
        self.seen = progress.active_graph(self.plan)

    def note_answer(self, call_id, answer):
        if call_id in self.answers and not self.calls_were_made(answer.step):
            assert (answer.state, answer.details) == self.answers[call_id], "a final answer has changed"
        elif answer.state in ("done", "refused"):
            self.answers[call_id] = answer.state, answer.details

    def calls_were_made(self, step):
        """A late result may still correct the answer to such a call."""
        return step and any(call.step_id == step.pk and call.pk in self.late for call in self.calls)

    def note_revocation(self, gate):
        self.revoked.add(gate.pk)
        self.taken_back.add(gate.call)

    def note_halt(self, person, agent):
        assert agent or person == "admin", "a reviewer halted everything"
        if self.halts.get(agent) != "admin":
            self.halts[agent] = person

    def note_lifting(self, person, agent):
        assert self.halts.pop(agent) != "admin" or person == "admin", "a reviewer lifted an admin's halt"

    @contextlib.contextmanager
    def looking_up(self):
        before = len(books.lookups)
        yield
        assert not self.halts or len(books.lookups) == before, "a halted agent's lookup was made"

    def note_result(self, attempt, kind):
        if kind in (None, "partial", "error"):
            self.harmless.discard(attempt.pk)
            self.happened += [attempt] if attempt.tool != "read" else []
        elif kind != "unknown":
            self.harmless.add(attempt.pk)

    def check_claim(self, claim):
        """A call leaves only on values that its approvers saw, and that the policy in force allows."""
        attempt, plan, args = claim.attempt, self.plan, claim.as_json()["args"]
        is_undo = attempt.step_name.endswith(":undo")
        allowance = attempt.allowance.gate_id if attempt.allowance_id else None
        approvers, finance = self._approvers(attempt.gate_id or allowance)
        if allowance:
            self._check_it_was_allowed(attempt, allowance, args)
        assert plan.owner.is_active, "a deactivated agent's call left"
        assert not self.halts, "a halted agent's call left"
        assert attempt.gate_id not in self.revoked
        if attempt.gate_id:
            assert digest(self.previews[attempt.gate_id]["args"]) == digest(args), "it runs on other values"
            assert attempt.inherits_doubt or attempt.gate.expires_at > attempt.started_at, "its approval has expired"
        if attempt.tool == "pay":
            assert approvers, "a high-risk call has no approver"
            assert finance >= self.policy.finance_quorum, "the quorum is not met"
            assert args["amount"] <= min(self.policy.most, self.cap), "a denied call left"
            assert attempt.preview.get("context") == self.policy.context, "it runs on stale context"
        assert attempt.gate_id not in self.denied_unsigned, "it is sent again on weaker proof"
        if attempt.tool == "pay" and self.policy.wants_keys:
            assert self._signers(attempt.gate_id or allowance), "no passkey stands behind it"
            self.sent_signed.add(attempt.call)
        if attempt.call in self.spent:
            assert attempt.gate_id not in self.spent[attempt.call], "it is sent again on less authority"
            assert finance >= self.needed[attempt.call], "it is sent again on less authority"
        elif (attempt.gate_id or allowance) and attempt.has_effects:
            quorums = [
                needed["quorum"]
                for needed in attempt.allowance_requires or attempt.gate.requires
                if needed["group"] == "finance"
            ]
            self.needed[attempt.call] = max(quorums, default=0)
        if not approvers and not is_undo:
            self._check_it_was_reviewed(plan, attempt)
        self.amended.check_claim(attempt, args, approvers)
        for each in claim.details["step"].get("depends_on", ()):
            if isinstance(each, dict) and each.get("kind") == "approval":
                assert not allowance, "an allowance lifted an approval dependency"
                assert finance if "group" in each else approvers, "an approval dependency was passed over"
        earlier = [call for call in self.calls if call.pk not in self.harmless and call.tool != "read"]
        if attempt.tool == "write" and not approvers:
            total = args["amount"] + sum(call.preview["args"]["amount"] for call in earlier if call.tool == "write")
            assert total <= self.policy.most_unseen, "a running total was passed unseen"
        for call in earlier:
            same_call = (call.tool, call.preview["args"]) == (attempt.tool, args)
            safe_retry = attempt.tool == "put" and call.idempotency_key == attempt.idempotency_key
            if (same_call or call.step_name == attempt.step_name) and not safe_retry:
                assert approvers, "an effect may be repeated with nobody asked"
                assert not allowance, "an allowance lifted a flag"
                assert {"repeat", "ran_before"} & set(self.flags[attempt.gate_id]), "its approver was not told"
        if not is_undo:
            assert plan.state == "running"
            assert attempt.step_name not in progress.scope(plan, progress.open_triggers(plan))
        self.calls.append(attempt)

    def check_claim_elsewhere(self, attempt):
        """Of a payment in another plan of the agent, which nobody was asked about."""
        gate_pk = attempt.allowance.gate_id
        assert self.previews[gate_pk].get("standing"), "an allowance left its plan"
        self._check_it_was_allowed(attempt, gate_pk, attempt.preview["args"])
        approvers, finance = self._approvers(gate_pk)
        assert approvers, "a high-risk call has no approver"
        assert finance >= self.policy.finance_quorum, "the quorum is not met"

    def _check_it_was_allowed(self, attempt, gate_pk, args):
        assert gate_pk in self.granted, "nobody granted its allowance"
        terms, drawn = self.previews[gate_pk], self.drawn[gate_pk]
        drawn[attempt.step_id, attempt.call] = args["amount"]
        assert attempt.gate_id is None
        assert not attempt.step.edits, "an allowance covered an edited call"
        assert attempt.call not in self.taken_back, "an allowance covered a call that was revoked"
        assert not (terms.get("standing") and attempt.call in self.refused), "it covered a call that was refused"
        assert gate_pk not in self.revoked, "its allowance had ended"
        assert attempt.started_at < self.granted[gate_pk] + timedelta(seconds=terms["expires"]), "its time was up"
        assert args["amount"] <= terms["args"]["amount"]["max"], "it is outside its allowance"
        assert len(drawn) <= terms["max_calls"], "an allowance is overdrawn"
        assert sum(drawn.values()) <= terms["max_total"]["amount"], "an allowance is overdrawn"

    def is_on_team(self, person):
        return self.policy.team in (None, *person.groups)

    def _approvers(self, gate_pk):
        """How many of those who approved are still here, and how many of them are in finance."""
        active = User.objects.filter(name__in=self.approvals[gate_pk], is_active=True)
        active = [person for person in active if self.is_on_team(person)]
        return len(active), sum("finance" in person.groups for person in active)

    def _signers(self, gate_pk):
        names = [name for name, key in self.signed[gate_pk].items() if key not in self.lost_keys]
        return sum(map(self.is_on_team, User.objects.filter(name__in=names, is_active=True)))

    def _check_it_was_reviewed(self, plan, attempt):
        """A person has seen the call's step, and every step that it builds on, as they now stand."""
        review, graph = REVIEW[plan.owner.name], progress.active_graph(plan)
        if review == "never" or (review == "risky" and attempt.tool == "read"):
            return
        assert not attempt.step.is_call, "a call went round review"
        for id in graph.nodes:
            if attempt.step_name in graph.downstream([id]) and (review == "risky" or id == attempt.step_name):
                seen = self.seen and self.seen.specs.get(id)
                assert seen, "a write builds on a step that nobody saw"
                assert seen.call() == graph.specs[id].call(), "a write builds on a step that nobody saw"

    @contextlib.contextmanager
    def replanning(self):
        """A replan keeps every result and approval that it does not touch, and voids every one that it does."""
        plan = self.plan
        before = {step.step_id: step for step in plan.steps.current()}
        yield
        if (now := self.plan).version == plan.version:
            return
        after = {step.step_id: step for step in now.steps.current()}
        for id, old in before.items():
            if id in now.active.diff["kept"]:
                assert (after[id].pk, after[id].attempts) == (old.pk, old.attempts)
                assert not old.has_ended or (after[id].state, after[id].artifact_id) == (old.state, old.artifact_id)
                is_approvable = after[id].gate_id or after[id].allowance_id
                assert after[id].has_ended or after[id].alternative or not old.gate_id or is_approvable
            else:
                assert not old.gates.open().exclude(kind="in_doubt").exists()
                assert id not in after or (after[id].attempts, after[id].artifact_id) == (0, None)
                assert id not in after or after[id].gate_id is None or not after[id].gate.decisions.exists()

    def check_state(self):
        plan, states = self.plan, progress.states(self.plan)
        attempts, gates = list(plan.attempts.select_related("step")), list(plan.gates.open())
        self._check_effects(plan, attempts, gates)
        self._check_books(plan, attempts)
        self._check_nothing_is_stuck(plan, states, attempts, gates)
        self._check_approvals(plan)
        self.late = {attempt.pk for attempt in attempts if attempt.state == Attempt.State.FENCED}
        seq = Event.objects.filter(stream__name=plan.plan_id).count()
        assert seq > self.seq or (states, plan.state) == self.states, "something changed with no event"
        self.states, self.seq = (states, plan.state), seq

    def check_ledger(self):
        """The events alone give the stored states."""
        plan = self.plan
        events = Event.objects.filter(stream__name=plan.plan_id).select_related("stored").order_by("seq")
        replayed = replay([{**event.fields, "data": event.data} for event in events])
        stored = {id: progress.reported(state) for id, state in progress.states(plan).items()}
        stored |= dict(plan.steps.filter(undoes__isnull=False).order_by("pk").values_list("step_id", "state"))
        assert (replayed.plan_state, replayed.version, replayed.states) == (plan.state, plan.version, stored)

    def _check_effects(self, plan, attempts, gates):
        effects = set(plan.effects.values_list("pk", "idempotency_key"))
        assert effects >= self.effects, "an effect dropped out of the record"
        assert {attempt.idempotency_key for attempt in self.happened} <= {key for _, key in effects}
        self.effects = effects
        asked = {gate.attempt_id for gate in gates}
        for attempt in attempts:
            will_be_retried = attempt.idempotent and attempt.step.state in ("waiting", *Step.UNCLAIMED)
            if attempt.is_doubtful:
                assert attempt.due_at or attempt.pk in asked or will_be_retried, f"nobody is asked about {attempt}"

    def _check_approvals(self, plan):
        """A gate that has all it needs waits for nobody, however soon it will expire. Any other is not approved."""
        # Until the plan's next change, its approvals stand as the last policy's team left them.
        is_counted = numbered(plan.policy_version).policy.has_teams == bool(self.policy.team)
        gated = plan.steps.filter(state__in=Step.UNCLAIMED, gate__isnull=False).select_related("gate")
        for step in gated if is_counted else ():
            approvers, finance = self._approvers(step.gate_id)
            is_met = all(
                (self._signers(step.gate_id) if "via" in r else finance if r["group"] else approvers) >= r["quorum"]
                for r in step.gate.requires
            )
            assert not (is_met and step.gate.is_open), "a gate is open with its quorum met"
            assert is_met or step.gate.is_open, "an approval that no longer counts reads as good"
        if REVIEW[plan.owner.name] != "never":
            for trigger in plan.triggers.filter(raised_by__name="admin", resolved_by__isnull=False):
                reviewed = plan.gates.filter(kind="review", state="approved", version=trigger.resolved_by.number)
                assert reviewed.exists(), "the agent alone lifted a person's hold"

    def _check_books(self, plan, attempts):
        counted = [attempt for attempt in attempts if not attempt.step.undoes_id]
        running = [attempt for attempt in counted if attempt.state == Attempt.State.RUNNING]
        assert plan.running == len(running) <= 3
        assert plan.reserved == sum(attempt.cost for attempt in running)
        assert plan.spent + plan.reserved == sum(attempt.cost for attempt in counted) <= plan.budget
        assert plan.open_triggers == plan.triggers.filter(resolved_by=None, withdrawn_at=None).count()
        holders = [attempt.pk for attempt in attempts if attempt.holds_slots and attempt.due_at]
        assert holders == list(Slot.objects.values_list("attempt", flat=True))
        assert len(holders) <= 1

    def _check_nothing_is_stuck(self, plan, states, attempts, gates):
        """Whatever has not ended waits for a person, a runner, a timer or a replan."""
        gated = {gate.step_id for gate in gates}
        old_doubts = {attempt.step_name for attempt in attempts if attempt.is_doubtful and attempt.step.until}
        for step in plan.steps.filter(until=None):
            if step.state in ("waiting_approval", "in_doubt", "waiting"):
                assert step.pk in gated or (step.state == "waiting" and step.due_at), f"{step} waits for nothing"
            elif step.state == "pending" and not (step.held or step.looking_up) and step.step_id not in old_doubts:
                node = progress.active_graph(plan).nodes[step.step_id]
                verdicts = {joins.verdict(node, states, lambda _, holds=holds: holds) for holds in (True, False)}
                assert verdicts & {joins.Verdict.WAIT, joins.Verdict.BLOCK}, f"{step} was overlooked"
        assert all(gate.kind == "in_doubt" or gate.due_at or gate.expires_at < timezone.now() for gate in gates)
        if plan.has_ended:
            assert joins.ENDED.issuperset(states.values())
            assert all(gate.kind == "in_doubt" or gate.step.undoes_id for gate in gates)
        elif plan.state == "needs_replan":
            assert plan.open_triggers
        elif plan.state != "paused":
            is_busy = gates or old_doubts or plan.steps.filter(looking_up=True).exists()
            assert is_busy or plan.is_quiet or {"ready", "running", "waiting"} & set(states.values())
        assert not plan.is_quiet or (progress.is_open(plan) and not {"ready", "running"} & set(states.values()))
