"""What sets one installation apart: its data folder, its keys and its address."""

import secrets
from urllib.parse import urlsplit

import environ

from ledger.private_files import create_once
from plangate.home import ADDRESS_FILE, SECRET_KEY_FILE, prepared_home

env = environ.Env()

PLANGATE_HOME = prepared_home()
PLANGATE_DEMO = env.bool("PLANGATE_DEMO", False)
LEDGER_KEY_FILE = PLANGATE_HOME / "ledger.key"

_secret_file = PLANGATE_HOME / SECRET_KEY_FILE
if not env.str("PLANGATE_SECRET_KEY", "") and not _secret_file.exists():
    create_once(_secret_file, secrets.token_urlsafe(50).encode())
SECRET_KEY = env.str("PLANGATE_SECRET_KEY", "") or _secret_file.read_text()

_last_served = PLANGATE_HOME / ADDRESS_FILE
PLANGATE_URL = (
    env.str("PLANGATE_URL", "") or (_last_served.read_text() if _last_served.exists() else "http://localhost:8000")
).rstrip("/")
address = urlsplit(PLANGATE_URL)
host = f"[{address.hostname}]" if ":" in (address.hostname or "") else address.hostname
# WebAuthn refuses an IP address, and this machine always has the name localhost as well.
PLANGATE_PASSKEY_ORIGIN = "{}://{}{}".format(
    address.scheme,
    "localhost" if host in ("127.0.0.1", "[::1]") else host,
    "" if address.port in (None, 443 if address.scheme == "https" else 80) else f":{address.port}",
)
