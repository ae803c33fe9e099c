from django.db import models
from django.db.models import Q

from accounts.models import User
from plans.models.plan import Plan
from plans.models.step import Step


class Call(models.Model):
    """An id that an agent gave to one call, and the step that answers for it. A purge leaves only the id's hash."""

    class Unasked(models.TextChoices):
        PERMITTED = "permitted", "The policy would have let it through"
        UNAPPROVED = "unapproved", "Made without approval"

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="calls", db_index=False)
    key = models.CharField(max_length=64, help_text="The hash of its id, which may be any text")
    alone_for = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", db_index=False, help_text="Its agent, if it has no run"
    )
    asked = models.CharField(max_length=64, blank=True, help_text="The hash of the call as it was first asked")
    step = models.OneToOneField(
        Step, models.PROTECT, null=True, related_name="+", help_text="None until it is added, or once it is taken over"
    )
    is_asked_once = models.BooleanField(default=False, help_text="Its asker never comes back with this id")
    is_withdrawn = models.BooleanField(default=False)
    made_unasked = models.CharField(
        max_length=10, choices=Unasked, blank=True, default="", help_text="If it was made with no claim"
    )
    awaited_until = models.DateTimeField(null=True, help_text="While its asker last heard `waiting`: that wait's end")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["plan", "key"], name="one_call_per_id"),
            models.UniqueConstraint(
                fields=["alone_for", "key"], condition=Q(alone_for__isnull=False), name="one_lone_call_per_id"
            ),
        ]
        indexes = [
            models.Index(fields=["plan", "asked"], condition=Q(awaited_until__isnull=False), name="call_awaited")
        ]

    def __str__(self) -> str:
        return self.key
