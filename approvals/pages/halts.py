"""Halts: who is stopped, and how do I stop an agent now?"""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext, gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from accounts.http import Request
from accounts.models import Role, User
from approvals.actions.reject_all import reject_all, survey
from approvals.pages.live import Update, live_response
from approvals.queries.agents import agents_seen_by
from ledger.english import english
from ledger.fields import prose
from plans import wording
from plans.errors import Refusal
from plans.models import Gate
from plans.queries.halts import active_halts, fingerprint, halts_of, why_cannot_lift_halt
from plans.runtime.actions import halt_agent
from plans.wakeups import topics

EVERYONE = "*"  # no user's name


class HaltForm(forms.Form):
    agent = forms.ChoiceField(label=gettext_lazy("Agent"), widget=forms.Select({"class": "input"}))
    reason = forms.CharField(
        label=gettext_lazy("Reason"),
        required=False,
        max_length=halt_agent.LONGEST_REASON,
        help_text=gettext_lazy("Optional. People and the agent can read it."),
        widget=forms.TextInput({"class": "input"}),
    )

    def __init__(self, person: User, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        names = agents_seen_by(person).values_list("name", "name")
        everyone = [(EVERYONE, gettext("Every agent"))] if person.is_admin else []
        self.fields["agent"].choices = [("", gettext("Choose an agent")), *everyone, *names]  # type: ignore[attr-defined]


class RejectForm(forms.Form):
    comment = forms.CharField(
        label=gettext_lazy("Why"),
        help_text=gettext_lazy("It goes with each rejection."),
        widget=forms.Textarea({"class": "input", "rows": 2}),
    )
    through = forms.IntegerField(min_value=0, max_value=2**63 - 1)
    rejected = forms.IntegerField(min_value=0, required=False)  # in the rounds before this one


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request) -> HttpResponse:
    person = request.user
    if request.method == "POST":
        person.require(english("halt an agent"), Role.REVIEWER)
    form = HaltForm(person, request.POST or None, initial={"agent": request.GET.get("agent")})
    if form.is_valid():
        agent = _whom(request, form.cleaned_data["agent"])
        halt_agent.halt(person, agent, form.cleaned_data["reason"])
        messages.success(
            request,
            (gettext("{agent} is halted.").format(agent=agent.name) if agent else gettext("Every agent is halted.")),
        )
        return redirect("halts")
    context = {**_standing(person), "form": form, "nav_section": "inbox"}
    return render(request, "approvals/halts/page.html", context, status=422 if form.errors else 200)


async def live(request: Request) -> HttpResponse:
    def probe() -> Update | None:
        if fingerprint(active_halts(request.user)) == request.GET.get("seen"):
            return None
        context = _standing(request.user)
        return Update(render_to_string("approvals/halts/update.html", context, request), context["live_url"])

    return await live_response(request, probe, [topics.HALTS])


@require_POST
def lift(request: Request) -> HttpResponse:
    try:
        halt_agent.lift(request.user, _whom(request, request.POST.get("agent", "")))
    except Refusal as refusal:
        messages.error(request, wording.translated(refusal))
    else:
        messages.success(request, gettext("The halt is lifted."))
    return redirect("halts")


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def reject(request: Request, name: str) -> HttpResponse:
    """Asks first. While gates remain after a round, the page that it gives sends the next."""
    person, agent = request.user, get_object_or_404(agents_seen_by(request.user), name=prose(name))
    person.require(english("decide"), Role.REVIEWER)
    form, rejected, found = RejectForm(request.POST or None), None, None
    if form.is_valid():
        try:
            rejected, found = reject_all(person, agent, form.cleaned_data["comment"], form.cleaned_data["through"])
            rejected += form.cleaned_data["rejected"] or 0
        except Refusal as refusal:
            form.add_error(None, refusal.message)
    context = {
        "nav_section": "inbox",
        "agent": agent,
        "form": form,
        "found": found or survey(person, agent),
        "rejected": rejected,
        "is_halted": halts_of(agent).exists(),
    }
    return render(request, "approvals/halts/reject.html", context, status=422 if form.errors else 200)


def _standing(person: User) -> dict[str, Any]:
    live_url = reverse("halts-live", query={"seen": fingerprint(active_halts(person))})
    has_open_gate = Exists(Gate.objects.visible_to(person).open().filter(plan__owner=OuterRef("pk")))
    return {
        "live_url": live_url,
        "standing": [(halt, why_cannot_lift_halt(person, halt)) for halt in active_halts(person)],
        "asking": agents_seen_by(person).filter(has_open_gate, halts=None),  # listed under a halt of every agent
        "everyone": EVERYONE,
    }


def _whom(request: Request, name: str) -> User | None:
    return None if name == EVERYONE else get_object_or_404(agents_seen_by(request.user), name=prose(name))
