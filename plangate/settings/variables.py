"""Reading environment variables, with errors that name the variable. An empty one counts as not set."""

import json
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


def pairs(name: str) -> list[tuple[str, str]]:
    """`a=x,b=y` or, for keys that hold commas, a JSON object. A key may be given twice."""
    text = env.str(name, "").strip()
    try:
        if text.startswith("{"):
            found = json.loads(text, object_pairs_hook=list)
        else:
            found = [item.rsplit("=", 1) for item in text.split(",") if item.strip()]
        stripped = [(key.strip(), value.strip()) for key, value in found]
        if all(key and value for key, value in stripped):
            return stripped
    except (ValueError, AttributeError):
        pass
    raise ImproperlyConfigured(f"{name} should look like a=x,b=y or be a JSON object of texts, and is '{text}'.")
