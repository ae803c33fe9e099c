"""The forms that steer a plan. They gather what was typed; the runtime judges it."""

import re
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict
from django.utils.text import format_lazy
from django.utils.translation import gettext, gettext_lazy

from approvals.pages.plan.links import address
from ledger.canonical import digest
from plans.models import Plan, Trigger
from plans.queries import progress
from plans.queries.constraints import Trial, trial
from plans.wording import Words

EXAMPLE_CHECK = "!has(args.amount) || args.amount <= 500"


def _lines(rows: int) -> forms.Textarea:
    return forms.Textarea({"rows": rows})


class PlanForm(forms.Form):
    """Shown as a dialog on the Plan page, and as a page of its own when what was typed is refused."""

    name: ClassVar[str]
    title: ClassVar[Words]
    button: ClassVar[Words]
    intro: ClassVar[Words] = ""
    is_dangerous: ClassVar[bool] = False

    def __init__(self, plan: Plan, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id=f"{self.name}-%s")
        self.plan, self.action = plan, address(plan, self.name)

    def is_confirmed(self) -> bool:
        """Whether a valid form may be acted on. If not, it is shown again with what the person must see first."""
        return True


class CancelForm(PlanForm):
    name, title, button = "plan-cancel", gettext_lazy("Cancel this plan?"), gettext_lazy("Cancel it for good")
    is_dangerous = True
    intro = gettext_lazy("Its unfinished steps stop and its open gates close. Effects that already happened stay.")

    reason = forms.CharField(
        label=gettext_lazy("Reason (optional)"), required=False, max_length=10_000, widget=_lines(2)
    )


class CommentForm(PlanForm):
    name, title, button = "plan-comment", gettext_lazy("Add a comment"), gettext_lazy("Add the comment")

    version = forms.IntegerField(min_value=1, max_value=10**9, widget=forms.HiddenInput)
    step = forms.CharField(required=False, widget=forms.HiddenInput)
    text = forms.CharField(label=gettext_lazy("Comment"), widget=_lines(5))


class ConstraintForm(PlanForm):
    name, title, button = "plan-constraint", gettext_lazy("Add a constraint"), gettext_lazy("Add the constraint")
    intro = gettext_lazy(
        "Its check stops calls that have not started, and is tried on old results. You see what "
        "it would stop before it is saved. No later version can remove it, but a person can lift "
        "it."
    )

    text = forms.CharField(label=gettext_lazy("In words"), widget=_lines(2))
    check = forms.CharField(
        label=gettext_lazy("Check (optional)"),
        required=False,
        help_text=format_lazy(
            gettext_lazy(
                "CEL over args or output, such as {example}. A call fails a check that reads a field "
                "which it lacks. Without a check, the agent only reads the words."
            ),
            example=EXAMPLE_CHECK,
        ),
    )
    tool = forms.CharField(
        label=gettext_lazy("Tool (optional)"),
        required=False,
        help_text=gettext_lazy("Without it, every call is checked."),
    )
    tried = forms.CharField(required=False, widget=forms.HiddenInput)

    trial: Trial | None = None

    @property
    def rule(self) -> dict[str, str]:
        return {name: value for name in ("text", "check", "tool") if (value := self.cleaned_data[name])}

    def is_confirmed(self) -> bool:
        """A check is saved only once the person has seen what it stops, and has altered it no further."""
        if "check" not in self.rule:
            return True
        self.trial = trial(self.plan, self.rule)
        shown = digest([self.rule["check"], self.rule.get("tool"), self.trial.stopped, self.trial.doubted])
        self.data = {**self.rule, "tried": shown}
        return bool(self.cleaned_data["tried"] == shown)


class TriggerForm(PlanForm):
    name, title, button = "plan-trigger", gettext_lazy("Raise a trigger"), gettext_lazy("Raise the trigger")
    intro = gettext_lazy(
        "The steps that it names, and all that builds on them, do not start until a new version answers it."
    )

    reason = forms.ChoiceField(
        label=gettext_lazy("Reason"),
        choices=Trigger.Reason.choices,
        initial=Trigger.Reason.NEW_INFORMATION,
        widget=forms.Select({"data-default": True}),
    )
    evidence = forms.CharField(
        label=gettext_lazy("Evidence"), help_text=gettext_lazy("What you saw. The agent reads this."), widget=_lines(3)
    )
    steps = forms.CharField(
        label=gettext_lazy("Steps (optional)"),
        required=False,
        help_text=gettext_lazy("Their ids, with commas between."),
    )

    def __init__(self, plan: Plan, data: QueryDict | None = None) -> None:
        super().__init__(plan, data)
        graph = progress.active_graph(plan)
        if graph and graph.document.assumptions:
            choices = [(name, name) for name in graph.document.assumptions]
            self.fields["assumptions"] = forms.MultipleChoiceField(
                label=gettext("Assumptions that are false"),
                required=False,
                choices=choices,
                widget=forms.CheckboxSelectMultiple,
            )

    def clean_steps(self) -> Any:
        return re.findall(r"[^\s,]+", self.cleaned_data["steps"])


DIALOGS = (CancelForm, ConstraintForm, TriggerForm)
