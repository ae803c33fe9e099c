"""Submitting a plan by hand."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from accounts.http import Request
from accounts.models import Role
from plans.core.problems import InvalidDocument, Problem, spell
from plans.errors import Refusal
from plans.runtime.submit import submit, validate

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
    request.user.require("submit plans", Role.REVIEWER)
    if request.method != "POST":
        return render(request, "approvals/plan/new.html", {"example": EXAMPLE})
    upload, report = request.FILES.get("file"), None
    raw = upload.read() if upload else request.POST.get("document", "").encode()
    try:
        if "check" not in request.POST:
            return redirect(submit(request.user, raw)[0])
        report = validate(raw, agent=request.user.name)
        problems, status = report.problems, 200 if report.valid else 422
    except InvalidDocument as error:
        problems, status = error.problems, 422
    except Refusal as refusal:
        problems, status = [Problem(refusal.code, refusal.message)], refusal.status
    typed = raw.decode(errors="replace")
    context = {"example": EXAMPLE, "typed": typed, "report": report, "count": len(problems)}
    return render(
        request, "approvals/plan/new.html", {**context, "problems": _in_place(problems, typed)}, status=status
    )


def _in_place(problems: list[Problem], typed: str) -> list[dict[str, Any]]:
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
