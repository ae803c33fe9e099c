"""Submitting a plan by hand."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from accounts.http import Request
from accounts.models import Role
from approvals.actions import submit_text
from approvals.pages.plan import pasted_format
from ledger.english import english
from plans.core.base.problems import InvalidDocument, Problem, spell
from plans.errors import Refusal
from plans.models import Gate
from plans.queries.revisions import is_pasted
from plans.runtime.actions.submit_plan import submit, validate

PROBLEMS_LISTED = 100
EXAMPLE = """\
goal: Send the weekly report
steps:
  - id: draft
    tool: think
    objective: Sum up the week
  - id: send
    objective: Mail it to the team
    depends_on: [draft]
"""


@require_http_methods(["GET", "HEAD", "POST"])
def new_plan(request: Request) -> HttpResponse:
    request.user.require(english("submit plans"), Role.REVIEWER)
    revised = _revised(request)
    page = {
        "example": EXAMPLE,
        "revised": revised,
        "why": request.POST.get("why", ""),
        "format": request.POST.get("format"),
    }
    if request.method != "POST":
        return render(
            request, "approvals/plan/new.html", page | {"typed": revised.preview["args"]["plan"] if revised else ""}
        )
    upload, report = request.FILES.get("file"), None
    raw = upload.read() if upload else request.POST.get("document", "").encode()
    typed = raw.decode("utf-8-sig", errors="replace")
    chosen = "markdown" if revised else request.POST.get("format") or pasted_format.guess(typed)
    if not chosen:
        return render(request, "approvals/plan/new.html", page | {"typed": typed, "is_unclear": True}, status=422)
    if (document := pasted_format.document_in(typed)) != typed:
        raw = document.encode()
    try:
        if chosen == "markdown":
            if "check" in request.POST:
                return render(request, "approvals/plan/new.html", page | {"typed": typed, "is_text": True})
            text, run_id = typed.replace("\r\n", "\n"), revised.plan.plan_id if revised else None
            return redirect(submit_text.submit_text(request.user, text, request.POST.get("why", ""), run_id))
        if "check" not in request.POST:
            return redirect(submit(request.user, raw)[0])
        report = validate(raw, agent=request.user.name)
        problems, status = report.problems, 200 if report.valid else 422
    except InvalidDocument as error:
        problems, status = error.problems, 422
    except Refusal as refusal:
        problems, status = [Problem(refusal.code, refusal.message)], refusal.status
    context = {**page, "typed": typed, "report": report, "count": len(problems)}
    return render(
        request, "approvals/plan/new.html", {**context, "problems": problems_in_place(problems, typed)}, status=status
    )


def _revised(request: Request) -> Gate | None:
    """The gate of the person's own pasted plan, if this is its revision."""
    if not (number := request.GET.get("revises")):
        return None
    own = Gate.objects.visible_to(request.user).filter(plan__owner=request.user)
    gate = own.filter(pk=number).first() if number.isdecimal() and len(number) < 19 else None
    if gate is None or not is_pasted(gate):
        raise Http404("You have pasted no such plan.")
    return gate


def problems_in_place(problems: list[Problem], typed: str) -> list[dict[str, Any]]:
    """Each problem with the lines around it, by their numbers."""
    lines = list(enumerate((line.rstrip("\r")[:300] for line in typed.split("\n")), 1))
    return [
        {
            "problem": each,
            "path": spell(each.path),
            "lines": lines[max(each.line - 2, 0) : each.line + 1] if each.line else [],
        }
        for each in problems[:PROBLEMS_LISTED]
    ]
