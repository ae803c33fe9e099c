from django.db import models

from accounts.models import User
from approvals.notifications.models import Burst, Delivery, Notice, Silence, Subscription
from ledger.fields import ProseField
from plans.models import Version

__all__ = ["Burst", "Comment", "Delivery", "Notice", "Silence", "Subscription"]


class Comment(models.Model):
    """A reviewer's remark on a version, or on one of its steps."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="comments")
    step_id = models.CharField(max_length=128, blank=True)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    text = ProseField()
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.author} on {self.version}"
