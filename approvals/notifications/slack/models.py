"""Which Slack account is whose."""

from typing import Self

from django.db import models
from django.db.models import F

from accounts.models import User
from ledger.fields import CanonicalField, ProseField


class SlackLinkQuerySet(models.QuerySet["SlackLink"]):
    def standing(self) -> Self:
        """An account that was handed to single sign-on, or taken back, may be another person's now."""
        return self.filter(sso_subject=F("person__sso_subject"))


class SlackLink(models.Model):
    """A Slack account whose presses are this person's decisions."""

    person = models.OneToOneField(User, models.CASCADE, related_name="+")
    workspace = models.CharField(max_length=32)
    member = models.CharField(max_length=32)
    name = ProseField(help_text="In Slack, when it was linked")
    vouchers = CanonicalField(default=list, help_text="Who else was behind the sign-in that linked it")
    sso_subject = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField()

    objects = SlackLinkQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "member"], name="one_person_per_slack_account")]

    def __str__(self) -> str:
        return f"@{self.name}"


class SlackCode(models.Model):
    """A link in the making. The account is blank until it has sent the code, of which only the hash is here."""

    person = models.OneToOneField(User, models.CASCADE, related_name="+")
    hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    workspace = models.CharField(max_length=32, blank=True)
    member = models.CharField(max_length=32, blank=True)
    name = ProseField(blank=True)

    def __str__(self) -> str:
        return f"Slack code of {self.person}"
