"""The promise that what a person amended stays so, until a person decides otherwise."""

import contextlib
from typing import NamedTuple

from ledger.models import Event
from plans.models import Gate, Plan


class Amended(NamedTuple):
    gate: int  # its review
    tool: str
    amount: float | None = None


class Amendments:
    def __init__(self):
        self.standing = {}  # (step, what was done to it) → Amended

    @contextlib.contextmanager
    def amending(self, plan, version, graph, changes):
        """One that is refused changes nothing. One that is taken was made on the latest version, and runs nothing."""
        proposals = Event.objects.filter(stream__name=plan.plan_id, type="version.proposed")
        count, attempts = proposals.count(), plan.attempts.count()
        try:
            yield
        except Exception:
            assert proposals.count() == count, "a refused amendment left a version"
            raise
        now = Plan.objects.get(pk=plan.pk)
        assert version.pk == (plan.proposal_id or plan.active_id), "an amendment overwrote what its editor never saw"
        assert (now.version, now.attempts.count()) == (plan.version, attempts), "an amendment ran something"
        (review,) = now.gates.open().filter(kind="review")
        ((kind, (id,)),) = changes.items()
        amount = changes[kind][id]["amount"] if kind == "step_args" else None
        self.standing[id, kind] = Amended(review.pk, graph.specs[id].tool, amount)

    def note_approved(self, graph):
        """Whatever the version undoes, a person has now seen."""
        for (id, kind), amended in list(self.standing.items()):
            if spec := graph.specs.get(id):
                kept = {"drop": False, "step_args": spec.args["amount"] == amended.amount, "stop_at": spec.approvals}
                if not kept[kind]:
                    del self.standing[id, kind]

    def forget_value(self, id):
        self.standing.pop((id, "step_args"), None)

    def forget_unpublished(self):
        approved = set(Gate.objects.filter(state="approved").values_list("pk", flat=True))
        self.standing = {key: each for key, each in self.standing.items() if each.gate in approved}

    def check_claim(self, attempt, args, approvers):
        for (id, kind), amended in self.standing.items():
            is_that_call = (id, amended.tool) == (attempt.step_name, attempt.tool) and not attempt.step.alternative
            if is_that_call and Gate.objects.get(pk=amended.gate).state != "rejected":
                kept = {"drop": False, "step_args": args["amount"] == amended.amount, "stop_at": approvers}
                assert kept[kind], "a call left against an amendment"
