"""The side panel: the chosen step or, with none chosen, the version as a whole."""

import hashlib
from typing import Any

from django.utils.translation import gettext

from approvals.pages.plan.page import PlanPage
from approvals.pages.plan.step import StepDetail


def panel_context(page: PlanPage, step_id: str | None) -> dict[str, Any]:
    status = page.status
    step = (status.steps.get(step_id) if step_id else None) or next(
        (s for s in reversed(status.undos) if s.id == step_id), None
    )
    step_id = step.id if step else None
    said = [remark for remark in page.remarks if remark.step_id == step_id or step is None]
    if step:
        detail, child = StepDetail(status, step, page.stops), page.family.child_of(step.row)
        facts = page.render("approvals/plan/panel/step.html", step=step, detail=detail, child=child, remarks=said)
    elif page.follows_run:
        facts = page.render("approvals/plan/panel/run.html", remarks=said)
    else:
        facts = page.render("approvals/plan/panel/version.html", review=page.review, remarks=said)
    seen = hashlib.sha256(facts.encode()).hexdigest()[:16]
    return {
        "facts": facts,
        "seen": seen,
        "step_id": step_id,
        "subject": gettext("this run") if page.plan.is_run and not page.review.gate else str(page.version),
        "takes_comments": page.may_comment and (step_id is None or step_id in status.steps),
        "source": page.address("plan-panel"),
        "refresh": page.address("plan-panel", step=step_id, seen=seen),
    }
