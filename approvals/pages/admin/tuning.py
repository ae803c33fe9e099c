"""Changing the policy without its text: rating a tool, and taking up a suggestion. Both end in the editor's trial."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.translation import gettext, gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from accounts.http import Request
from accounts.models import User
from approvals.pages.admin.editor import review
from approvals.pages.admin.forms import ExactNumberField
from approvals.policy_admin import actions, rating, suggestions
from approvals.policy_admin.rating import Rating, SeenTool
from ledger.english import english
from plans.core.base.problems import InvalidDocument
from plans.core.policy.named_values import in_words
from plans.errors import Unusable
from plans.models.in_force import in_force

_MODES = {
    "reads": gettext_lazy("It only reads, and runs with nobody asked"),
    "runs": gettext_lazy("It changes something, and runs with nobody asked"),
    "asks": gettext_lazy("Always ask"),
    "over": gettext_lazy("Ask when an argument is over a number"),
    "outside": gettext_lazy("Ask when an argument is not in a list"),
}
_IN_WORDS = {
    "reads": english("{tool} only reads, and runs with nobody asked."),
    "runs": english("{tool} runs with nobody asked."),
    "asks": english("Every call of {tool} needs {whom!s}."),
    "over": english(
        "A call of {tool} whose {argument} is over {limit} needs {whom!s}. Any other runs with nobody asked."
    ),
    "outside": english(
        "A call of {tool} whose {argument} is not among {allowed} needs {whom!s}. Any other runs unasked."
    ),
}


class RatingForm(forms.Form):
    mode = forms.ChoiceField(
        label=gettext_lazy("When should a person be asked?"), choices=_MODES, widget=forms.RadioSelect
    )
    number_argument = forms.ChoiceField(label=gettext_lazy("The argument"), required=False)
    limit = ExactNumberField(label=gettext_lazy("Ask when it is over"), required=False)
    text_argument = forms.ChoiceField(label=gettext_lazy("The argument"), required=False)
    allowed = forms.CharField(label=gettext_lazy("Values that need nobody, one on a line"), required=False)
    group = forms.CharField(label=gettext_lazy("Who approves"), required=False, max_length=128)
    description = forms.CharField(label=gettext_lazy("What it does"), required=False, max_length=1000)

    def __init__(self, tool: SeenTool, data: Any = None) -> None:
        first = tool.description.strip().partition("\n")[0]
        super().__init__(data, initial={"mode": "reads" if tool.says_it_only_reads else "asks", "description": first})
        for name, arguments in (("number_argument", tool.numbers), ("text_argument", tool.texts)):
            self.fields[name].choices = [(each, each) for each in arguments]  # type: ignore[attr-defined]
        self.fields["allowed"].widget = forms.Textarea({"rows": 3})
        self.fields["group"].widget.attrs["list"] = "groups"
        self.fields["group"].help_text = gettext("The name of a group. Leave it empty for any reviewer.")
        self.fields["description"].help_text = gettext(
            "Reviewers read this at the gate. Anything filled in is the agent’s word."
        )

    def clean(self) -> None:
        needs = {"over": ("number_argument", "limit"), "outside": ("text_argument", "allowed")}
        for name in needs.get(self.cleaned_data.get("mode", ""), ()):
            if name not in self.errors and self.cleaned_data.get(name) in (None, ""):
                self.add_error(name, gettext("This is needed for the choice above."))

    @property
    def rating(self) -> Rating:
        data = self.cleaned_data
        argument = data["number_argument" if data["mode"] == "over" else "text_argument"]
        allowed = tuple(filter(None, map(str.strip, data["allowed"].splitlines())))
        return Rating(data["mode"], argument, data["limit"] or 0, allowed, data["group"], data["description"])


@never_cache
@require_safe
def rate_tool(request: Request) -> HttpResponseBase:
    """It changes nothing, and so is a GET, to which Back returns."""
    current, name = in_force(), request.GET.get("tool", "")
    actions.require_editor(request.user, current.policy)
    if name not in rating.unrated_names(request.user, current.policy):
        raise Http404("No agent has that tool, or it has been rated already.")
    tool = rating.seen_tool(request.user, name)
    form = RatingForm(tool, request.GET if "mode" in request.GET else None)
    if form.is_valid():
        chosen = form.rating
        whom = english("someone from {group}").format(group=chosen.group) if chosen.group else english("a reviewer")
        facts = {"argument": chosen.argument, "limit": in_words(chosen.limit), "allowed": in_words([*chosen.allowed])}
        words = _IN_WORDS[chosen.mode].format(tool=name, whom=whom, **facts)
        try:
            text = rating.rated(current, name, chosen)
            return review(request, current, actions.checked(text, current.policy), text, why=words, in_words=words)
        except (InvalidDocument, Unusable) as error:
            form.add_error(None, str(error))
    groups = {group for user in User.objects.filter(is_active=True) for group in user.groups}
    context = {"tool": tool, "form": form, "groups": sorted(groups)}
    return render(request, "approvals/admin/rate_tool.html", context, status=422 if form.errors else 200)


@never_cache
@require_http_methods(["GET", "HEAD"])
def try_suggestion(request: Request, suggestion_id: str) -> HttpResponseBase:
    current = in_force()
    request.user.require(english("edit the policy"))
    found = next((each for each in suggestions.suggestions(request.user, current) if each.id == suggestion_id), None)
    if found is None:
        messages.info(request, gettext("Past decisions no longer support that suggestion."))
        return redirect("policy")
    policy, words = actions.checked(found.policy, current.policy), f"{found.summary} {found.evidence}"
    is_closed = current.policy.edited_by == "nobody"
    return review(request, current, policy, found.policy, why=words, in_words=words, is_for_operator=is_closed)


@require_POST
def dismiss_suggestion(request: Request, suggestion_id: str) -> HttpResponse:
    suggestions.dismiss(request.user, suggestion_id[:16])
    messages.success(
        request,
        gettext("That will not be suggested again for {days} days.").format(days=suggestions.DISMISSED_FOR.days),
    )
    return redirect("policy")
