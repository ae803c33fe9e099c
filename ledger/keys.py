"""The Ed25519 key that signs events. It lives in a file, outside the database."""

import base64
import hashlib
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from ledger.models import Event
from ledger.private_files import create_once


class Signer:
    def __init__(self, private_key: Ed25519PrivateKey) -> None:
        self._private_key = private_key
        public = private_key.public_key().public_bytes_raw()
        self.public_key = base64.b64encode(public).decode()
        self.id = hashlib.sha256(public).hexdigest()[:16]

    def sign(self, text: str) -> str:
        return base64.b64encode(self._private_key.sign(text.encode())).decode()


def signer() -> Signer:
    return _load(settings.LEDGER_KEY_FILE)


@cache
def _load(path: Path) -> Signer:
    if not path.exists():
        if Event.objects.exists():
            raise ImproperlyConfigured(f"The ledger has events, but its signing key {path} is missing. Restore it.")
        pem = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        create_once(path, pem)
    key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    if not isinstance(key, Ed25519PrivateKey):
        raise ImproperlyConfigured(f"{path} is not an Ed25519 key.")
    return Signer(key)
