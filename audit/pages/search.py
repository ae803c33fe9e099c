"""Audit: who approved what?"""

import json
from collections.abc import Iterator, Sequence

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.http import Request
from accounts.models import Role, User
from audit.downloads import audit_csv
from audit.models import Record
from audit.pages.forms import SearchForm
from audit.search import search
from plans import wording
from plans.models import Gate
from plans.models.in_force import in_force
from plans.models.visibility import seen_by

PAGE = 50
MAX_ARGS_SHOWN = 2000  # longer ones are read on the gate's page, where nothing is left out

_TONES = {
    **dict.fromkeys(("approved", "happened", "answered", "succeeded"), "succeeded"),
    **dict.fromkeys(("rejected", "declined", "revoked", "expired", "refused", "failed"), "failed"),
    **dict.fromkeys(("unapproved", "objected"), "failed"),
    **dict.fromkeys(("edited", "trigger", "replanned"), "changed"),
    "effect": "running",
}


@require_safe
def audit(request: Request) -> HttpResponse:
    form = SearchForm(request.GET)
    names = User.objects.order_by("name").values_list("name", flat=True)
    suggestions = {
        "people": names.exclude(role=Role.AGENT),
        "agents": names.filter(seen_by(request.user, "pk"), role=Role.AGENT),
        "tools": in_force().policy.tools,
    }
    context = {"nav_section": "audit", "form": form, "suggestions": suggestions}
    if not form.is_valid():
        return render(request, "audit/search.html", context, status=400)
    found = search(request.user, form.search(), form.chosen.get("after", 0), PAGE)
    rows = [
        (
            record,
            headline,
            _TONES.get(record.outcome, ""),
            0 < len(record.args) <= MAX_ARGS_SHOWN and json.loads(record.args),
        )
        for record, headline in zip(found.records, _headlines(request.user, found.records), strict=True)
    ]
    return render(request, "audit/search.html", {**context, "rows": rows, "next": found.next})


@require_safe
def download(request: Request) -> HttpResponseBase:
    form = SearchForm(request.GET)
    return audit_csv(request, form.search()) if form.is_valid() else audit(request)


def _short_args(record: Record) -> object:
    return 0 < len(record.args) <= MAX_ARGS_SHOWN and json.loads(record.args)


def _headlines(user: User, records: Sequence[Record]) -> Iterator[str]:
    """A record's summary is its gate's, or its call's, or else one of Plangate's own."""
    asked = [] if wording.is_english() else [record.gate for record in records if record.gate]
    gates = Gate.objects.visible_to(user).select_related("step").defer("preview", "step__preview").in_bulk(asked)
    for record in records:
        if (gate := gates.get(record.gate)) and gate.summary == record.summary:
            yield wording.gate_headline(gate)
        elif record.args:
            yield wording.stored_headline(record.summary, Gate.Kind.STEP, {"tool": record.tool, "step_id": record.step})
        else:
            yield wording.headline(record.summary)
