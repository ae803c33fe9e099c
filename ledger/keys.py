"""The Ed25519 key that signs events. It lives in a file, outside the database.

The file holds the handovers from earlier keys, one to a line, and then the key as PEM. Being one file, it is replaced
whole at a rotation, and a backup cannot hold half of it.
"""

import base64
import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from ledger.errors import Broken
from ledger.keyring import Handover, Keyring, PublicKey
from ledger.models import Event
from ledger.private_files import create_once


class Signer:
    def __init__(self, private_key: Ed25519PrivateKey, handovers: Sequence[Handover] = ()) -> None:
        self.private_key, self.handovers = private_key, list(handovers)
        self.public = PublicKey(base64.b64encode(private_key.public_key().public_bytes_raw()).decode())
        self.keyring = Keyring(self.public, handovers)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = path.read_bytes()
            key = serialization.load_pem_private_key(content, password=None)
            if isinstance(key, Ed25519PrivateKey):
                return cls(key, [json.loads(line) for line in content.splitlines() if line.startswith(b"{")])
        except FileNotFoundError:
            raise ImproperlyConfigured(
                f"The ledger has events, but its signing key {path} is missing. Restore it."
            ) from None
        except (OSError, ValueError, TypeError, Broken):
            pass
        raise ImproperlyConfigured(f"{path} cannot be read as the ledger's signing key. Restore it.")

    def as_file(self) -> bytes:
        pem = self.private_key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return "".join(f"{json.dumps(handover)}\n" for handover in self.handovers).encode() + pem

    def sign(self, text: str) -> str:
        return base64.b64encode(self.private_key.sign(text.encode())).decode()


def signer() -> Signer:
    """The key as its file has it now, so that a rotation reaches processes that are running."""
    path: Path = settings.LEDGER_KEY_FILE
    try:
        file = path.stat()
    except FileNotFoundError:
        if not Event.objects.exists():
            create_once(path, Signer(Ed25519PrivateKey.generate()).as_file())
        return Signer.read(path)
    return _load(path, (file.st_ino, file.st_mtime_ns, file.st_size))


@lru_cache(1)
def _load(path: Path, _edition: tuple[int, ...]) -> Signer:
    # The event is read first: its key may be from a rotation that happens a moment after the file is read.
    last_used = Event.objects.order_by("-pk").values_list("key", flat=True).first()
    key = Signer.read(path)
    if last_used and last_used not in key.keyring.keys:
        raise ImproperlyConfigured(
            f"The ledger's last event was signed with the key {last_used}, and {path} holds {key.public.id}. "
            "Restore the right file."
        )
    return key
