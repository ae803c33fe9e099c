from typing import Self

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy

from accounts.models import User
from ledger.fields import ProseField
from plans.models.attempt import Attempt
from plans.models.plan import Plan
from plans.models.visibility import VisibleQuerySet


class SpotCheckQuerySet(VisibleQuerySet["SpotCheck"]):
    def visible_to(self, user: User) -> Self:
        """An agent that saw which calls are picked would learn which are not."""
        return self.none() if user.is_agent else super().visible_to(user)

    def of_calls_made(self) -> Self:
        return self.exclude(attempt__outcome=Attempt.Outcome.NOTHING)


class SpotCheck(models.Model):
    """A call that ran with nobody asked, and was picked for a person to look at afterwards. It holds nothing up."""

    class State(models.TextChoices):
        OPEN = "open", gettext_lazy("Open")
        FINE = "fine", gettext_lazy("Fine")
        SHOULD_HAVE_ASKED = "should_have_asked", gettext_lazy("Should have asked")

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="spot_checks")
    attempt = models.OneToOneField(Attempt, models.PROTECT, related_name="spot_check")
    state = models.CharField(max_length=17, choices=State, default=State.OPEN)
    person = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    comment = ProseField(blank=True, default="")
    decided_at = models.DateTimeField(null=True)

    objects = SpotCheckQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(state="open"), name="spot_check_open")]

    def __str__(self) -> str:
        return f"Spot check {self.pk}"
