"""Single sign-on: see docs/guides/signing-in.md."""

import os
from datetime import timedelta
from importlib.util import find_spec
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from accounts.groups import GROUP_NAMES, is_group_name
from accounts.sso.config import ALLAUTH_APPS, GOOGLE, Config
from plangate.settings.installation import env
from plangate.settings.variables import pairs, whole_number

_NEEDED = [f"PLANGATE_OIDC_{name}" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "ROLES")]


def _config() -> Config:
    if missing := [name for name in _NEEDED if not os.environ.get(name)]:
        raise ImproperlyConfigured(f"Single sign-on also needs {', '.join(missing)}.")
    if not all(map(find_spec, ("allauth", "jwt", "requests"))):
        raise ImproperlyConfigured("PLANGATE_OIDC_ISSUER is set, so install Plangate with its extra: plangate[sso].")
    hours = whole_number("PLANGATE_OIDC_SESSION_HOURS", 8)
    if not 1 <= hours <= 720:
        raise ImproperlyConfigured(f"PLANGATE_OIDC_SESSION_HOURS should be from 1 to 720, and is {hours}.")
    return Config(
        issuer=_issuer(),
        client_id=env.str("PLANGATE_OIDC_CLIENT_ID"),
        client_secret=os.environ["PLANGATE_OIDC_CLIENT_SECRET"],  # `env` reads a leading $ as another variable's name
        scopes=["openid", *(env.str("PLANGATE_OIDC_SCOPES", "") or "profile email").split()],
        name_claim=env.str("PLANGATE_OIDC_NAME_CLAIM", "") or "preferred_username",
        groups_claims=_groups_claims(),
        roles=_roles(),
        groups=_groups(),
        session=timedelta(hours=hours),
    )


def _issuer() -> str:
    """It is TLS that proves who answers, since tokens come straight from the provider."""
    issuer: str = env.str("PLANGATE_OIDC_ISSUER").rstrip("/")
    address = urlsplit(issuer)
    is_local = address.scheme == "http" and address.hostname in ("localhost", "127.0.0.1", "::1")
    if not (is_local or (address.scheme == "https" and address.hostname)):
        raise ImproperlyConfigured(f"PLANGATE_OIDC_ISSUER should be an https address, and is '{issuer}'.")
    return issuer


def _groups_claims() -> list[str]:
    """Google sends no groups, so there a person's domain and address stand in for them."""
    named = [name.strip() for name in env.list("PLANGATE_OIDC_GROUPS_CLAIM", default=[])]
    return named or (["hd", "email"] if _issuer() == GOOGLE else ["groups"])


def _roles() -> list[tuple[str, str]]:
    roles = pairs("PLANGATE_OIDC_ROLES")
    for _, role in roles:
        if role not in ("viewer", "reviewer", "admin"):
            raise ImproperlyConfigured(f"PLANGATE_OIDC_ROLES gives '{role}'. A person is a viewer, reviewer or admin.")
    return roles


def _groups() -> list[tuple[str, str]]:
    groups = pairs("PLANGATE_OIDC_GROUPS")
    if not all(is_group_name(group) for _, group in groups):
        raise ImproperlyConfigured(f"PLANGATE_OIDC_GROUPS gives a bad name. {GROUP_NAMES}")
    return groups


PLANGATE_OIDC = _config() if any(map(os.environ.get, _NEEDED)) else None
SSO_APPS = ["allauth", "allauth.account", "allauth.socialaccount"] if PLANGATE_OIDC else []
SSO_MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"] if PLANGATE_OIDC else []
if PLANGATE_OIDC:
    # allauth only speaks the protocol. With no tables of its own, turning it on or off needs no migration.
    MIGRATION_MODULES = dict.fromkeys(ALLAUTH_APPS)
    DATABASE_ROUTERS = ["accounts.sso.config.NoAllauthTables"]
    ACCOUNT_USER_MODEL_USERNAME_FIELD = "name"
    ACCOUNT_USER_MODEL_EMAIL_FIELD = None
    ACCOUNT_SIGNUP_FIELDS = ["username*"]
    SOCIALACCOUNT_UID_MAX_LENGTH = 255
