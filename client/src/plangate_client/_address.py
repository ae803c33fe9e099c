"""Where Plangate is."""

from ipaddress import ip_address

DEFAULT_URL = "http://127.0.0.1:8000"


def is_this_machine(host: str) -> bool:
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
