"""The small form in which a reviewer changes one of the policy's values, with the trial of that change."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from accounts.http import Request
from accounts.passkeys import ceremonies
from approvals.pages.admin.forms import ExactNumberField
from approvals.pages.admin.trial import UNCONFIRMED, is_confirmed, page_with_trial
from approvals.policy_admin import actions, set_value
from plans import wording
from plans.core.base.problems import InvalidDocument
from plans.core.policy.document import Policy
from plans.core.policy.named_values import NamedValue, in_words
from plans.errors import Conflict, Refusal
from plans.models.in_force import InForce, in_force


class ValueForm(forms.Form):
    def __init__(self, named: NamedValue, data: QueryDict | None) -> None:
        super().__init__(data)
        self._choices = {str(each): each for each in named.choices or ()}
        if isinstance(named.value, list):
            options: dict[str, Any] = {
                "choices": {key: key for key in self._choices},
                "widget": forms.CheckboxSelectMultiple,
            }
            self.fields["value"] = forms.MultipleChoiceField(
                required=False, initial=[*map(str, named.value)], **options
            )
        else:
            bounds = gettext("From {min} to {max}.").format(min=in_words(named.min), max=in_words(named.max))
            self.fields["value"] = ExactNumberField(initial=named.value, help_text=bounds)
        self.fields["value"].label = gettext("New value")

    def clean_value(self) -> Any:
        value = self.cleaned_data["value"]
        return [self._choices[each] for each in dict.fromkeys(value)] if isinstance(value, list) else value


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def change_value(request: Request, name: str) -> HttpResponseBase:
    """The value is in the address, so that what is applied is what the trial was of."""
    current = in_force()
    named = set_value.settable(request.user, current.policy, name)
    form = ValueForm(named, request.GET if "try" in request.GET else None)
    rules = [rule for rule in current.policy.rules if name in rule.values]
    context = {"name": name, "was": in_words(named.value), "form": form, "rules": rules}
    if form.is_valid():
        try:
            policy, _ = set_value.with_value(current, name, form.cleaned_data["value"])
        except (Refusal, InvalidDocument) as error:
            form.add_error("value", str(error))
        else:
            return _try_or_apply(request, current, policy, name, context)
    return render(request, "approvals/admin/value.html", context, status=422 if form.errors else 200)


def _try_or_apply(
    request: Request, current: InForce, policy: Policy, name: str, context: dict[str, Any]
) -> HttpResponseBase:
    value, error, status = policy.values[name].value, "", 200
    if request.method == "POST":
        statements = [set_value.statement_to_sign(current.number, name, value)]
        try:
            if request.POST.get("version") != str(current.number):
                raise Conflict(
                    "stale_policy", gettext("The policy has changed since you opened this. Read the trial again.")
                )
            if not is_confirmed(request, policy):
                raise Conflict("unconfirmed", str(UNCONFIRMED))
            if ceremonies.wants_challenge(request):
                return ceremonies.to_sign(request, request.user, statements)
            signature = ceremonies.signature(request, request.user, statements) if "sign" in request.POST else None
            set_value.set_value(request.user, name, value, request.POST.get("reason", ""), current.number, signature)
        except (Refusal, ceremonies.NotSigned) as refusal:
            if ceremonies.wants_challenge(request):
                return JsonResponse({"error": wording.translated(refusal)})
            error, status = str(refusal), refusal.status if isinstance(refusal, Refusal) else 422
        else:
            messages.success(request, gettext("{name} is now {value}.").format(name=name, value=in_words(value)))
            return redirect("policy")
    more = {
        "base": current,
        "now": in_words(value),
        "error": error,
        "why": request.POST.get("reason", ""),
        "longest_why": actions.LONGEST_WHY,
        "auth_methods": set_value.auth_methods_of(current.policy, name),
    }
    return page_with_trial(request, policy, context | more, "approvals/admin/value.html", status)
