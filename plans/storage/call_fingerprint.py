"""Recognising a call in another plan, and after its own has been purged."""

from collections.abc import Mapping
from typing import Any

from django.utils.crypto import salted_hmac

from ledger.canonical import canonical
from plans.core.base.workspace import Workspace
from plans.core.evaluation.binding import by_value
from plans.core.evaluation.secret_refs import is_handle


def call_fingerprint(preview: Mapping[str, Any]) -> str:
    """Of an unmasked preview. It is keyed, so that no value can be guessed from it.

    Another credential, or another folder of the same project, does not make another call.
    """
    args = {name: value for name, value in preview["args"].items() if not is_handle(value)}
    call = canonical([preview["tool"], by_value(args), Workspace.of(preview).project])
    return salted_hmac("plangate.refused-calls", call, algorithm="sha256").hexdigest()
