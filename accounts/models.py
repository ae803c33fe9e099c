from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import ClassVar, Literal, Self
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.functional import cached_property
from django.utils.translation import gettext, gettext_lazy

from ledger.append import RUNTIME, rfc3339
from ledger.english import english
from ledger.fields import CanonicalField, ProseField


class Role(models.TextChoices):
    AGENT = "agent", gettext_lazy("Agent")
    VIEWER = "viewer", gettext_lazy("Viewer")
    REVIEWER = "reviewer", gettext_lazy("Reviewer")
    ADMIN = "admin", gettext_lazy("Admin")


def validate_name(name: str) -> None:
    RegexValidator(r"^\w[\w.@+-]*\Z", gettext("A name is made of letters, digits and . @ + - _"))(name)
    if name.casefold() == RUNTIME:
        raise ValidationError(gettext("'{runtime}' is the runtime's own name in the ledger.").format(runtime=RUNTIME))


class User(AbstractBaseUser):
    """A person or an agent. Users are deactivated and never deleted, because the ledger names them."""

    name = models.CharField(gettext_lazy("name"), max_length=128, unique=True, validators=[validate_name])
    role = models.CharField(max_length=10, choices=Role)
    permanent_groups = CanonicalField(default=list, blank=True)
    temporary_groups = CanonicalField(default=dict, blank=True, help_text="When each ends, until that is recorded")
    away_until = models.DateTimeField(null=True, blank=True)
    is_active = models.BooleanField(default=True)
    sso_issuer = models.TextField(blank=True, default="")
    sso_subject = models.CharField(max_length=255, blank=True, default="")
    sign_in_vouchers = CanonicalField(default=list, blank=True, help_text="Behind their password or single sign-on")
    chat_linked_at = models.DateTimeField(null=True, blank=True, help_text="Their approvals in chat count from then")
    language = models.CharField(max_length=10, blank=True, default="", help_text="Empty: that of their browser")
    created_at = models.DateTimeField(auto_now_add=True)

    # For one request: the token that it came with, or with which its sub-agent's step was claimed
    token_id: int | None = None
    # For one request: the delegated attempt whose token it came with
    acts_for: int | None = None
    # For one request: who else is behind its token or sign-in. See `accounts.credentials`
    vouchers: Sequence[str] = ()
    # For one request: the span of the caller's trace from which it was sent
    traceparent = ""
    # For one request: how it came
    via: Literal["page", "token"] = "page"

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = "name"
    REQUIRED_FIELDS: ClassVar[list[str]] = ["role"]

    class Meta:
        constraints = [
            models.UniqueConstraint(
                Lower("name"), name="one_user_per_name", violation_error_message=gettext_lazy("That name is taken.")
            ),
            models.UniqueConstraint(
                fields=["sso_issuer", "sso_subject"], condition=~models.Q(sso_subject=""), name="one_user_per_subject"
            ),
        ]

    @cached_property
    def groups_until(self) -> dict[str, datetime]:
        """The temporary memberships that have not ended.

        The clock ends them, so none waits for a timer. It is read once, so that a decision is checked and recorded
        with the same groups.
        """
        ends = ((group, datetime.fromisoformat(at)) for group, at in sorted(self.temporary_groups.items()))
        return {group: at for group, at in ends if at > timezone.now()}

    @property
    def groups(self) -> list[str]:
        return sorted({*self.permanent_groups, *self.groups_until})

    def set_groups(self, permanent: Iterable[str], until: Mapping[str, datetime]) -> None:
        """A permanent membership takes the place of a temporary one."""
        self.permanent_groups = sorted(permanent)
        self.groups_until = {group: at for group, at in until.items() if group not in self.permanent_groups}
        self.temporary_groups = {group: rfc3339(at) for group, at in self.groups_until.items()}

    @property
    def is_away(self) -> bool:
        return self.away_until is not None and self.away_until > timezone.now()

    @property
    def is_agent(self) -> bool:
        return self.role == Role.AGENT

    @property
    def is_reviewer(self) -> bool:
        """Whether this is an active person who may decide. Admins may."""
        return self.is_active and self.role in (Role.REVIEWER, Role.ADMIN)

    @property
    def may_run_plans(self) -> bool:
        return self.is_active and self.role != Role.VIEWER

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def uses_sso(self) -> bool:
        return bool(self.sso_subject)

    @cached_property
    def usable_passkeys(self) -> list["Passkey"]:
        return list(self.passkeys.usable())

    @property
    def has_confirmed_passkey(self) -> bool:
        return any(key.counts for key in self.usable_passkeys)

    def refuse_if_sso(self, message: str) -> None:
        """Such a person has nothing that would go on working once the provider has dropped them."""
        if self.uses_sso:
            raise ValidationError(message.format(name=self.name), code="uses_sso")

    def require(self, action: str, *roles: Role) -> None:
        """Refuse `action` unless the user is active and has one of these roles. An admin has them all."""
        if not self.is_active or self.role not in (*roles, Role.ADMIN):
            raise PermissionDenied(
                english("The role '{role!s}' may not {action!s}.").format(role=self.role, action=action)
            )


class Token(models.Model):
    """A key to the API. Only its hash is kept."""

    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    hash = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=12)
    label = ProseField(blank=True)
    vouchers = CanonicalField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.prefix}…"


class SignInLink(models.Model):
    """Signs one person in, once. Only its hash is kept."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    hash = models.CharField(max_length=64, unique=True)
    vouchers = CanonicalField(default=list)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Link for {self.user}"


class PasskeyQuerySet(models.QuerySet["Passkey"]):
    def usable(self) -> Self:
        """A device signs only for the host name that its key was made for."""
        return self.filter(removed_at=None, host=urlsplit(settings.PLANGATE_PASSKEY_ORIGIN).hostname)


class Passkey(models.Model):
    """The public half of a key in a person's device. One that is removed stays, because decisions name it."""

    user = models.ForeignKey(User, models.PROTECT, related_name="passkeys")
    label = ProseField()
    credential_id = models.TextField(unique=True)
    public_key = models.TextField(help_text="COSE, in base64url")
    fingerprint = models.CharField(max_length=16, unique=True)
    host = models.CharField(max_length=255)
    sign_count = models.PositiveBigIntegerField(default=0)
    vouchers = CanonicalField(default=list, help_text="Who else may have enrolled it, and so cannot confirm it")
    created_at = models.DateTimeField()
    confirmed_at = models.DateTimeField(null=True)
    confirmed_by = models.CharField(max_length=128, blank=True)
    removed_at = models.DateTimeField(null=True)
    removed_by = models.CharField(max_length=128, blank=True)

    objects = PasskeyQuerySet.as_manager()

    def __str__(self) -> str:
        return self.fingerprint

    @property
    def counts(self) -> bool:
        """For the rules that ask for a passkey."""
        return self.confirmed_at is not None and self.removed_at is None

    @property
    def line(self) -> str:
        """As a file of people's keys has it."""
        return f"{self.user.name} {self.public_key} # {self.fingerprint}"


class SentForm(models.Model):
    """One sending of a form. See `accounts.sent_forms`."""

    key = models.CharField(max_length=64, primary_key=True)
    sent_at = models.DateTimeField(db_index=True)
    led_to = models.TextField(blank=True, help_text="The address of its outcome, once it has one")

    def __str__(self) -> str:
        return f"Form sent at {self.sent_at}"
