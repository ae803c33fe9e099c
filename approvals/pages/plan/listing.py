"""The list of plans."""

from collections.abc import Sequence

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext
from django.views.decorators.http import require_safe

from accounts.http import Request
from accounts.models import User
from approvals.pages.inbox.views import first_plan_command
from approvals.pages.searching import holds, long_text_holds, text_of
from approvals.queries import runs
from approvals.queries.progress_bars import ProgressBar
from plans.models import Gate, Plan, Step, Version
from plans.models.in_force import in_force
from plans.queries.progress import DONE

PER_PAGE = 50


class PlanFilter(forms.Form):
    q = forms.CharField(required=False)
    state = forms.ChoiceField(required=False, choices=Plan.State.choices)
    agent = forms.CharField(required=False)

    def narrow(self, plans: QuerySet[Plan]) -> QuerySet[Plan]:
        if not self.is_valid():
            return plans.none()
        for word in self.cleaned_data["q"].split()[:10]:
            gates = Gate.objects.filter(holds(["summary"], word), plan=OuterRef("pk"))
            steps = Step.objects.filter(plan=OuterRef("pk")).alias(text=text_of("preview"))
            steps = steps.filter(holds(["text"], word) | long_text_holds("preview", word))
            versions = Version.objects.filter(plan=OuterRef("pk")).alias(
                whole=text_of("document"), added=text_of("patch")
            )
            in_long_text = long_text_holds("document", word) | long_text_holds("patch", word)
            versions = versions.filter(holds(("whole", "added"), word) | in_long_text)
            inside = Q(Exists(gates)) | Q(Exists(steps)) | Q(Exists(versions))
            plans = plans.filter(holds(("goal", "plan_id", "owner__name", "on_behalf_of"), word) | inside)
        exact = {"state": self.cleaned_data["state"], "owner__name": self.cleaned_data["agent"]}
        return plans.filter(**{field: value for field, value in exact.items() if value})


@require_safe
def plans(request: Request) -> HttpResponse:
    visible = Plan.objects.visible_to(request.user).of_work()
    found = PlanFilter(request.GET).narrow(visible).select_related("owner").order_by("-pk")
    paged = Paginator(found, PER_PAGE).get_page(request.GET.get("page"))
    owners = User.objects.filter(Exists(visible.filter(owner=OuterRef("pk")))).order_by("name")
    context = {
        "paged": paged,
        "rows": _rows(list(paged)),
        "states": Plan.State.choices,
        "agents": list(owners.values_list("name", flat=True)),
        "first_plan": first_plan_command(),
    }
    return render(request, "approvals/plan/list.html", context)


def _rows(plans: Sequence[Plan]) -> list[dict[str, object]]:
    run_pks = [plan.pk for plan in plans if plan.is_run]
    tallies = runs.tallies(run_pks)
    summaries = runs.lone_summaries([plan.pk for plan in plans if plan.is_lone_call], in_force().policy)
    counts = Step.objects.current().filter(plan__in=[plan for plan in plans if not plan.is_run]).values_list("plan")
    counted = counts.annotate(done=Count("pk", filter=Q(state__in=DONE)), whole=Count("pk"))
    steps = {plan: ProgressBar(done, whole) for plan, done, whole in counted}
    gates = dict(Gate.objects.open().filter(plan__in=plans).values_list("plan").annotate(Count("pk")))
    return [
        {
            "plan": plan,
            "kind": gettext("One call") if plan.is_lone_call else gettext("A run") if plan.is_run else None,
            "summary": summaries.get(plan.pk),
            "tally": tallies.get(plan.pk),
            "steps": steps.get(plan.pk),
            "budget": ProgressBar(plan.spent, plan.budget, plan.reserved),
            "gates": gates.get(plan.pk, 0),
        }
        for plan in plans
    ]
