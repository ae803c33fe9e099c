"""Reading environment variables, with errors that name the variable. An empty one counts as not set."""

from ipaddress import ip_network

from django.core.exceptions import ImproperlyConfigured

from plangate.settings.installation import env


def whole_number(name: str, default: int) -> int:
    text = env.str(name, "").strip() or str(default)
    if not text.isdecimal():
        raise ImproperlyConfigured(f"{name} should be a whole number, and is '{text}'.")
    return int(text)


def networks(name: str) -> list[str]:
    try:
        return [str(ip_network(text.strip())) for text in env.list(name, default=[])]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} should list IP addresses or networks: {error}.") from None
