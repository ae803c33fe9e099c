"""Replacing the signing key, so that what the old one signed still verifies."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from django.utils import timezone

from ledger.append import RUNTIME, record, rfc3339
from ledger.canonical import canonical
from ledger.db.transactions import lock, writing
from ledger.keyring import HANDOVER, Handover
from ledger.keys import Signer, signer
from ledger.private_files import replace


def rotate() -> Signer:
    """The old private key is gone afterwards. Only its handover to the new one stays."""
    with writing():
        lock("ledger key")
        old, new = signer(), Signer(Ed25519PrivateKey.generate())
        keys = {"old": old.public.text, "new": new.public.text}
        text = canonical({"type": HANDOVER, "at": rfc3339(timezone.now()), **keys})
        handover = Handover(text=text, old_sig=old.sign(text), new_sig=new.sign(text))
        replace(settings.LEDGER_KEY_FILE, Signer(new.private_key, [*old.handovers, handover]).as_file())
        record("key.rotated", RUNTIME, **keys)
    return signer()
