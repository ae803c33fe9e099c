from django.db import models

from accounts.models import User
from ledger.fields import CanonicalField


class IdempotencyRecord(models.Model):
    """The first answer to a request that carried an `Idempotency-Key`."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    key = models.CharField(max_length=64)
    request = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField()
    body = CanonicalField(null=True)
    plan = models.ForeignKey("Plan", models.PROTECT, null=True, related_name="idempotency_records")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_answer_per_key")]

    def __str__(self) -> str:
        return self.key
