from django.db import models

from plans.models.plan import Plan


class Secret(models.Model):
    """What a handle stands for. Only `plans.storage.vault` can read it."""

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="secrets", db_index=False)
    handle = models.CharField(max_length=64)
    sealed = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["plan", "handle"], name="one_secret_per_handle")]

    def __str__(self) -> str:
        return self.handle
