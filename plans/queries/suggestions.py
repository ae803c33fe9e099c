"""What a gate suggests. It is worked out when it is read, from the policy and the allowances of that moment."""

from datetime import datetime
from typing import Any

from ledger.canonical import digest
from plans.core.analysis.suggestions import assistant_calls
from plans.core.analysis.suggestions.approved_calls import of_approved
from plans.core.analysis.suggestions.wanted import Wanted
from plans.core.base import shell
from plans.core.base.workspace import Workspace
from plans.core.evaluation import evaluator, line_cover
from plans.core.evaluation.allowance_terms import Terms, is_for_project, outside_bounds
from plans.core.evaluation.masks import masks_in
from plans.core.evaluation.request import EvaluationRequest
from plans.core.evaluation.secret_refs import is_handle
from plans.core.policy.document import Policy
from plans.models import Gate, RefusedCall
from plans.queries import progress
from plans.queries.allowances import usable_terms
from plans.queries.evaluation_input import PlanReader, kinds_of
from plans.queries.revisions import is_pasted, takes_plan
from plans.storage.call_fingerprint import call_fingerprint
from plans.storage.graphs import excerpt_of

MOST_SUGGESTED, MOST_APPROVED_READ = 10, 50


def suggested_at(gate: Gate, policy: Policy, now: datetime) -> list[Terms]:
    """Fit to be granted with an approval. They tell of the agent's other plans, so only its team may see them."""
    if not (gate.is_open and gate.kind == Gate.Kind.STEP and policy.has_allowances) or gate.flags:
        return []
    suggester = _Suggester(gate, policy, now)
    if takes_plan(suggester.tool):
        return [] if is_pasted(gate) else suggester.terms_of(assistant_calls.of_plan(suggester.workspace))
    if not suggester.may_be_allowed():
        return []
    found = suggester.terms_of(suggester.wanted())
    return found if len(found) <= MOST_SUGGESTED and suggester.would_cover(found) else []


def mark_of(suggested: list[Terms]) -> str:
    """For a button to send back, so that it grants only what it showed."""
    return digest([terms.in_full() for terms in suggested])


class _Suggester:
    def __init__(self, gate: Gate, policy: Policy, now: datetime) -> None:
        assert gate.step
        self.gate, self.step, self.plan, self.policy, self.now = gate, gate.step, gate.plan, policy, now
        self.name, self.args, self.workspace = gate.preview["tool"], gate.preview["args"], Workspace.of(gate.preview)
        self.tool = policy.tool(self.name)

    def may_be_allowed(self) -> bool:
        gate, plan, step = self.gate, self.plan, self.step
        if not self.tool.allowances or plan.has_ended or "delegate" in gate.preview or _holds_secret(self.args):
            return False
        if evaluator.why_no_allowance(self.policy, progress.spec_of(plan, step), gate.requirements, [], kinds_of(step)):
            return False
        return not RefusedCall.objects.filter(agent=plan.owner_id, fingerprint=call_fingerprint(gate.preview)).exists()

    def wanted(self) -> list[Wanted]:
        if self.workspace.folder and (argument := self.tool.shell_argument):
            line = self.args.get(argument)
            return assistant_calls.of_commands(self.name, argument, line, self._stopped(), self.workspace)
        found = assistant_calls.of_call(self.name, self.args, self.workspace) if self.workspace.folder else None
        return of_approved(self.name, self.tool, self.args, self._approved()) if found is None else found

    def terms_of(self, wanted: list[Wanted]) -> list[Terms]:
        plan, workspace = self.plan, self.workspace
        can_stand = not plan.parent_id and (workspace.is_in_project or not workspace.folder)
        found = (each.terms(self.policy, workspace.project, can_stand=can_stand) for each in wanted)
        lasting = (terms for terms in found if terms and (terms.standing or not plan.is_lone_call))
        return list({digest(terms.in_full()): terms for terms in lasting}.values())

    def would_cover(self, suggested: list[Terms]) -> bool:
        """Whether this same call would need nobody next time. If not, they are not what it is about."""
        own = [terms for terms in suggested if terms.tool == self.name]
        if any(outside_bounds(terms, self.args, self.workspace) is None for terms in own):
            return True
        return bool(own and (cover := self._cover(own)) and cover.passes)

    def _stopped(self) -> list[shell.Command]:
        try:
            commands = line_cover.commands_of(self.tool, self.gate.preview)
        except shell.NotUnderstood:
            return []
        cover = self._cover([]) if len(commands) > 1 else None
        return cover.stopped if cover else commands

    def _cover(self, more: list[Terms]) -> line_cover.LineCover | None:
        plan, step, preview = self.plan, self.step, self.gate.preview
        if not (self.tool.shell_argument and plan.active_id):
            return None
        usable = (terms for terms in usable_terms(plan, self.policy, self.now) if terms.tool == self.name)
        terms = [each for each in (*more, *usable) if is_for_project(each, self.workspace)]
        reader = PlanReader(plan, self.policy, self.now)
        context = reader.context(excerpt_of(plan.active_id))
        request = EvaluationRequest(context, progress.spec_of(plan, step), preview, kinds_of(step))
        return line_cover.cover_line(self.policy, request, reader.history(preview, step), dict(enumerate(terms)))

    def _approved(self) -> list[dict[str, Any]]:
        """The latest, of plans that everyone on this plan's team may read."""
        plan = self.plan
        gates = plan.gates.all() if plan.parent_id else Gate.objects.filter(plan__owner=plan.owner_id, plan__root=None)
        gates = gates.filter(kind=Gate.Kind.STEP, state=Gate.State.APPROVED, step__tool=self.name, step__undoes=None)
        previews = gates.order_by("-pk").values_list("preview", flat=True)[:MOST_APPROVED_READ]
        return [each["args"] for each in previews if Workspace.of(each).project == self.workspace.project]


def _holds_secret(args: dict[str, Any]) -> bool:
    return bool(masks_in(args)) or any(map(is_handle, args.values()))
