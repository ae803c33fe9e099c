"""What an operator says about the provider. The settings import this, so it imports nothing of Django's apps."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

ALLAUTH_APPS = ("account", "socialaccount")
GOOGLE = "https://accounts.google.com"


@dataclass(frozen=True)
class Config:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: list[str]
    name_claim: str
    groups_claims: list[str]
    roles: list[tuple[str, str]]  # a group at the provider, and the role that it gives
    groups: list[tuple[str, str]]
    session: timedelta


class NoAllauthTables:
    """A database router, so that `dumpdata` and `flush` do not look for tables that were never made."""

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool | None:
        return False if app_label in ALLAUTH_APPS else None
