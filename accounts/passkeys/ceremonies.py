"""The exchanges with a person's device. Each has two requests: one for a challenge, and one with the answer."""

import ipaddress
import json
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.utils.translation import gettext

from accounts.models import Passkey, User
from ledger import assertions
from ledger.assertions import Statement
from ledger.canonical import sha256
from ledger.db.transactions import writing

LASTS_SECONDS = 300
_IN_SESSION = "passkey_nonce"


class NotSigned(ValidationError):
    def __str__(self) -> str:
        return " ".join(self.messages)


@dataclass(frozen=True)
class Signature:
    """One touch of a device, verified."""

    key: Passkey
    assertion: dict[str, Any]
    paths: dict[str, list[str]]

    def of(self, statement: Statement) -> dict[str, Any] | None:
        """All that shows that this statement was signed, if it was."""
        path = self.paths.get(assertions.leaf(statement, self.assertion["nonce"]))
        return None if path is None else self.assertion | {"path": path}


def origin() -> str:
    return str(settings.PLANGATE_PASSKEY_ORIGIN)


def host() -> str:
    return urlsplit(origin()).hostname or ""


def why_unavailable() -> str | None:
    """Why no browser would use a passkey with this installation."""
    try:
        ipaddress.ip_address(host())
    except ValueError:
        if origin().startswith("https:") or f".{host()}".endswith(".localhost"):
            return None
        return gettext(
            "Passkeys need HTTPS, and the public address is {origin}. Set PLANGATE_URL to an https address."
        ).format(origin=origin())
    return gettext(
        "Passkeys need a host name, and the public address is {origin}. Set PLANGATE_URL to one, with https."
    ).format(origin=origin())


def is_elsewhere(request: HttpRequest) -> bool:
    return urlsplit(f"//{request.get_host()}").hostname != host()


def wants_challenge(request: HttpRequest) -> bool:
    """`static/js/passkeys.js` first sends a form with this header, which only asks what is to be signed."""
    return "Passkey-Challenge" in request.headers


def to_sign(request: HttpRequest, person: User | None, statements: Sequence[Statement]) -> JsonResponse:
    """With no `person`, the device offers whichever keys it has for this host."""
    from webauthn import generate_authentication_options
    from webauthn.helpers import options_to_json_dict
    from webauthn.helpers.structs import UserVerificationRequirement

    keys = list(person.passkeys.usable()) if person else []
    if cause := _obstacle(request):
        return JsonResponse({"error": cause})
    if person and not keys:
        return JsonResponse({"error": gettext("You have no passkey. Add one on your account page.")})
    paths = _paths(statements, _new_nonce(request))
    options = generate_authentication_options(
        rp_id=host(),
        challenge=assertions.root(*next(iter(paths.items()))),
        timeout=LASTS_SECONDS * 1000,
        allow_credentials=_descriptors([key for key in keys if key.counts] or keys),
        user_verification=UserVerificationRequirement.REQUIRED,
    )
    return JsonResponse({"get": options_to_json_dict(options)})


def signature(request: HttpRequest, person: User | None, statements: Sequence[Statement]) -> Signature:
    """The answer to `to_sign`, for the same statements. Raises NotSigned."""
    nonce, answer = _spend_nonce(request), _answer(request)
    keys = (person.passkeys if person else Passkey.objects).usable()
    if not (key := keys.select_related("user").filter(credential_id=answer["id"]).first()):
        raise NotSigned(
            gettext("That passkey is not one of yours. It may have been removed.")
            if person
            else gettext("That passkey is not known here. It may have been removed.")
        )
    paths, response = _paths(statements, nonce), answer["response"]
    assertion = {
        "key": key.public_key,
        "rp_id": key.host,
        "origin": origin(),
        "nonce": nonce,
        "authenticator_data": response.get("authenticatorData"),
        "client_data": response.get("clientDataJSON"),
        "signature": response.get("signature"),
    }
    try:
        count = assertions.verify(assertion, assertions.root(*next(iter(paths.items()))), key.sign_count)
    except ValueError as error:
        raise NotSigned(gettext("The passkey's signature was not accepted. {error}.").format(error=error)) from None
    if count:
        with writing(urgent=True):
            Passkey.objects.filter(pk=key.pk, sign_count__lt=count).update(sign_count=count)
    return Signature(key, assertion, paths)


def to_create(request: HttpRequest, person: User) -> JsonResponse:
    from webauthn import generate_registration_options
    from webauthn.helpers import options_to_json_dict, structs

    if cause := _obstacle(request):
        return JsonResponse({"error": cause})
    options = generate_registration_options(
        rp_id=host(),
        rp_name="Plangate",
        user_name=person.name,
        # A device keeps one key for a host and an id, and two installations can share localhost.
        user_id=bytes.fromhex(sha256(f"{person.pk} {person.created_at.isoformat()}")),
        challenge=bytes.fromhex(_new_nonce(request)),
        timeout=LASTS_SECONDS * 1000,
        exclude_credentials=_descriptors(person.passkeys.usable()),
        authenticator_selection=structs.AuthenticatorSelectionCriteria(
            resident_key=structs.ResidentKeyRequirement.REQUIRED,
            user_verification=structs.UserVerificationRequirement.REQUIRED,
        ),
    )
    return JsonResponse({"create": options_to_json_dict(options)})


def created(request: HttpRequest) -> Passkey:
    """The answer to `to_create`, as a key that is nobody's yet. Raises NotSigned."""
    from webauthn import verify_registration_response
    from webauthn.helpers.exceptions import WebAuthnException

    nonce, answer = _spend_nonce(request), _answer(request)
    try:
        made = verify_registration_response(
            credential=answer,
            expected_challenge=bytes.fromhex(nonce),
            expected_rp_id=host(),
            expected_origin=origin(),
            require_user_verification=True,
        )
    except Exception as error:  # the library lets the errors of its parsers through
        cause = str(error) if isinstance(error, WebAuthnException) else gettext("It is not well formed")
        raise NotSigned(
            gettext("The new passkey was not accepted. {value}.").format(value=cause.partition(". See __cause__")[0])
        ) from None
    if len(made.credential_id) > 1023:
        raise NotSigned(gettext("The new passkey was not accepted. Its id is longer than WebAuthn allows."))
    public_key = assertions.encoded(made.credential_public_key)
    return Passkey(
        credential_id=assertions.encoded(made.credential_id),
        public_key=public_key,
        fingerprint=assertions.fingerprint(public_key),
        host=host(),
        sign_count=made.sign_count,
    )


def _obstacle(request: HttpRequest) -> str | None:
    return why_unavailable() or (
        gettext("Passkeys work only at {origin}. Sign in there.").format(origin=origin())
        if is_elsewhere(request)
        else None
    )


def _descriptors(keys: Iterable[Passkey]) -> list[Any]:
    from webauthn.helpers.structs import PublicKeyCredentialDescriptor

    return [PublicKeyCredentialDescriptor(id=assertions.decoded(key.credential_id)) for key in keys]


def _paths(statements: Sequence[Statement], nonce: str) -> dict[str, list[str]]:
    return assertions.paths(sorted({assertions.leaf(statement, nonce) for statement in statements}))


def _new_nonce(request: HttpRequest) -> str:
    nonce = secrets.token_hex(32)
    request.session[_IN_SESSION] = nonce, timezone.now().timestamp() + LASTS_SECONDS
    return nonce


def _spend_nonce(request: HttpRequest) -> str:
    nonce, until = request.session.pop(_IN_SESSION, ("", 0))
    if not request.POST.get("passkey"):
        raise NotSigned(gettext("No passkey answered. A passkey needs JavaScript."))
    if timezone.now().timestamp() >= until:
        raise NotSigned(gettext("The passkey answered too late. Try again."))
    return str(nonce)


def _answer(request: HttpRequest) -> dict[str, Any]:
    try:
        answer = json.loads(request.POST["passkey"])
    except (ValueError, RecursionError):
        answer = None
    match answer:
        case {"id": str(id), "response": dict(parts)} if all(map(_is_base64, [id, *parts.values()])):
            return dict(answer)
    raise NotSigned(gettext("That is not a passkey's answer."))


def _is_base64(text: Any) -> bool:
    return isinstance(text, str) and re.fullmatch(r"[\w-]{0,20000}", text, re.ASCII) is not None
