from django.db import models

from accounts.models import User


class Dismissal(models.Model):
    """An admin's word that a suggestion should not be made again for a while."""

    suggestion = models.CharField(max_length=16, unique=True)
    by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.suggestion
