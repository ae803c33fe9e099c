"""What the provider's claims can be trusted to say of a person."""

from typing import Any

from django.utils.translation import gettext

from accounts.sso.config import GOOGLE, Config
from accounts.sso.errors import NotSignedIn

Claims = dict[str, Any]


def groups_held(config: Config, claims: Claims) -> list[Any]:
    held = []
    for name in config.groups_claims:
        found = _read(claims, name)
        if found is None and _is_left_out(claims, name):
            raise NotSignedIn(
                gettext(
                    "Your groups were not sent, as happens when a person is in very many. Whoever runs "
                    "Plangate can have your organisation’s sign-in service send only those that matter here."
                )
            )
        if name != "email" or _is_verified(config, claims):
            held += found if isinstance(found, list) else [found]
    return held


def name_for(config: Config, claims: Claims) -> str | None:
    """The name for a new account, or None if that would be an address which may be someone else's."""
    source = config.name_claim if claims.get(config.name_claim) else "email"
    name, address = str(claims.get(source) or ""), str(claims.get("email") or "")
    if not address or name.casefold() != address.casefold() or _is_verified(config, claims):
        return name
    # A user name may well be the address. It is in doubt only where the provider speaks of verifying.
    return None if source == "email" or "email_verified" in claims else name


def _read(claims: Claims, name: str) -> Any:
    """A claim's name may hold dots, as an address does. Otherwise they lead into an object."""
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _is_left_out(claims: Claims, name: str) -> bool:
    """Whether the provider says that the claim is to be fetched from elsewhere, as Entra does with many groups."""
    elsewhere = claims.get("_claim_names")
    return (isinstance(elsewhere, dict) and name in elsewhere) or (name == "groups" and _holds(claims, "hasgroups"))


def _is_verified(config: Config, claims: Claims) -> bool:
    # A private Google account keeps an address that it once verified, even after its owner has left that company.
    if config.issuer == GOOGLE and not (claims.get("hd") or str(claims.get("email")).endswith("@gmail.com")):
        return False
    return _holds(claims, "email_verified") or _holds(claims, "xms_edov")


def _holds(claims: Claims, name: str) -> bool:
    return claims.get(name) in (True, "true")  # some providers send it as text
