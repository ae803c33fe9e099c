"""Writing a new version of a plan as a whole document."""

from dataclasses import replace
from typing import Any

import yaml
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from yamlcore import CoreDumper

from accounts.http import Request
from accounts.models import Role
from approvals.pages.plan.links import address, get_plan
from approvals.pages.plan.new import problems_in_place
from approvals.pages.plan.stops import Stops
from approvals.pages.viewer import viewer_of
from ledger.canonical import digest
from ledger.english import english
from plans.core.base import parsing
from plans.core.base.problems import InvalidDocument, Problem
from plans.core.plan.diff import compare
from plans.errors import Refusal
from plans.models import Plan, Version
from plans.queries import progress
from plans.queries.amendments import undone_by
from plans.queries.comments import remarks
from plans.queries.draft_status import DraftStatus
from plans.queries.evaluation_input import PlanReader
from plans.runtime.actions.replan import Proposed, preview_version, propose
from plans.storage.graphs import graph_of


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def edit_document(request: Request, plan_id: str) -> HttpResponse:
    plan, posted = get_plan(request, plan_id), request.POST
    request.user.require(english("write a plan"), Role.REVIEWER)
    plan.require_team(request.user, viewer_of(request).policy, english("write it"))
    if plan.is_run or plan.purged_at or (plan.has_ended and request.method != "POST"):
        messages.error(
            request, gettext("Only a plan that was written ahead, and has not ended, takes a new version here.")
        )
        return redirect(plan)
    base, triggers = _base(plan, posted.get("version", "")), progress.open_triggers(plan)
    context: dict[str, Any] = {
        "plan": plan,
        "base": base,
        "typed": posted.get("document") if "document" in posted else _as_yaml(base),
        "why": posted.get("why", ""),
        "triggers": triggers,
        "resolves": posted.getlist("resolves") if "document" in posted else [str(each.pk) for each in triggers],
        "remarks": [each for each in remarks(plan) if each.version == base.number],
    }
    problems, status = list[Problem](), 200
    try:
        if request.method == "POST" and (version := _check_or_propose(request, plan, base, context)):
            state = gettext("It is published.") if version.published_at else gettext("It waits for a review.")
            messages.success(request, gettext("You proposed {version}. {state}").format(version=version, state=state))
            return redirect(address(plan, "diff", to=version.number))
    except InvalidDocument as error:
        problems, status = error.problems, 422
    except Refusal as refusal:
        problems, status = [Problem(refusal.code, refusal.message)], refusal.status
    problems = _with_lines(problems or context.get("warnings", []), context["typed"])
    context |= {"problems": problems_in_place(problems, context["typed"]), "is_refused": status != 200}
    return render(request, "approvals/amend/document.html", context, status=status)


def _check_or_propose(request: Request, plan: Plan, base: Version, context: dict[str, Any]) -> Version | None:
    """It is proposed only once the person has seen this very diff. Until then, the diff is added to the `context`."""
    why, document = context["why"].strip(), parsing.read(context["typed"].encode())
    terms = {"base_version": base.number, "why": why or "-", "resolves": context["resolves"]}
    proposed, policy = Proposed(plan, {**terms, "plan": document}), viewer_of(request).policy
    candidate = preview_version(PlanReader(plan, policy, timezone.now()), proposed)
    diff = compare(graph_of(base.pk), candidate.graph) if base.pk != plan.active_id else candidate.diff
    latest = plan.versions.values_list("number", flat=True).latest("number")
    shown = digest([latest, plan.version, context["resolves"], candidate.graph.document.as_json()])
    if "propose" in request.POST and why and request.POST.get("shown") == shown:
        return propose(plan, request.user, proposed)
    context |= {
        "shown": shown,
        "diff": diff,
        "added": [candidate.graph.specs[id] for id in diff.added],
        "stops": Stops(DraftStatus(plan, candidate.graph, candidate.diff), is_linked=False),
        "undone": undone_by(plan, policy, candidate.graph),
        "warnings": candidate.warnings,
        "newer": latest if latest > base.number else None,
        "was_not_proposed": "propose" in request.POST,
    }
    return None


def _base(plan: Plan, number: str) -> Version:
    """The version that the form was opened on, or else the latest, which may have been sent back."""
    versions = plan.versions.defer("document")
    if number.isdecimal() and len(number) < 10:
        return get_object_or_404(versions, number=number)
    return versions.latest("number")


def _as_yaml(version: Version) -> str:
    document = graph_of(version.pk).document.as_json()
    return yaml.dump(document, Dumper=CoreDumper, sort_keys=False, allow_unicode=True, width=120)


def _with_lines(problems: list[Problem], typed: str) -> list[Problem]:
    """The text is only the `plan` of the proposal."""
    inside = (replace(each, path=each.path[1:]) if each.path[:1] == ("plan",) else each for each in problems)
    return parsing.with_lines(inside, typed.encode())
