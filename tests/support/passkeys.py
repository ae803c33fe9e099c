"""A person's device, made from the WebAuthn specification, and a browser that uses it."""

import hashlib
import json
import secrets
from urllib.parse import urlsplit

import cbor2
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from accounts.models import Passkey
from accounts.passkeys import keys
from accounts.passkeys.ceremonies import Signature
from ledger.assertions import encoded, fingerprint, leaf, paths, root
from tests.support.api import PASSWORD
from tests.support.pages import page_of

PRESENT, VERIFIED, WITH_KEY = 0x01, 0x04, 0x40
ASKING = {"Passkey-Challenge": "1"}


def rule(**require):
    return {"id": "large", "tool": "pay", "when": "args.amount > 100", "require": {"via": ["passkey"], **require}}


class Device:
    def __init__(self, origin="http://localhost:8000"):
        self.origin, self.flags, self.count = origin, PRESENT | VERIFIED, 0
        self._id, self._private = secrets.token_bytes(16), ec.generate_private_key(ec.SECP256R1())
        point = self._private.public_key().public_numbers()
        self._cose = cbor2.dumps({1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)})
        self.key = encoded(self._cose)
        self.code = fingerprint(self.key)

    def answer(self, asked):
        """What `static/js/passkeys.js` would put into the form."""
        if "get" in asked:
            response = self.sign(asked["get"]["challenge"])
        else:
            data = self._data(WITH_KEY) + bytes(16) + len(self._id).to_bytes(2) + self._id + self._cose
            response = {
                "clientDataJSON": encoded(self._client_data("create", asked["create"]["challenge"])),
                "attestationObject": encoded(cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})),
            }
        id = encoded(self._id)
        return json.dumps({"id": id, "rawId": id, "type": "public-key", "response": response})

    def assertion(self, *statements):
        """As the ledger holds it."""
        nonce = secrets.token_hex(32)
        first, *_ = paths([leaf(each, nonce) for each in statements]).items()
        made = self.sign(encoded(root(*first)))
        parts = dict(zip(["client_data", "authenticator_data", "signature"], made.values(), strict=True))
        return {"key": self.key, "rp_id": "localhost", "origin": self.origin, "nonce": nonce, **parts}

    def sign(self, challenge):
        client, data = self._client_data("get", challenge), self._data()
        signature = self._private.sign(data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        return {"clientDataJSON": encoded(client), "authenticatorData": encoded(data), "signature": encoded(signature)}

    def _data(self, flags=0):
        return hashlib.sha256(b"localhost").digest() + bytes([self.flags | flags]) + self.count.to_bytes(4)

    def _client_data(self, type, challenge):
        return json.dumps({"type": f"webauthn.{type}", "challenge": challenge, "origin": self.origin}).encode()


class Holder:
    """Someone with a device, at a browser. `client` is Django's, or a `Remote`."""

    def __init__(self, client, device=None):
        self.client, self.device = client, device or Device()

    def post(self, path, fields=None, headers=None):
        return self.client.post(path, fields or {}, headers={"Host": "localhost:8000", **(headers or {})})

    def touch(self, path, fields):
        """The form with the device's answer in it, not yet sent."""
        asked = self.post(path, fields, ASKING).json()
        assert "error" not in asked, asked
        return fields | {"passkey": self.device.answer(asked)}

    def signed(self, path, **fields):
        return self.post(path, self.touch(path, {"sign": "", **fields}))

    def enrol(self):
        self.signed("/accounts/passkeys/", label="Phone")
        return self

    def decide(self, gate, decision="approve", **fields):
        return self.signed(page_of(gate, "decide/"), **{"sign": decision, "digest": gate["digest"], **fields})


class Remote:
    """Sends forms to a real server, as someone who has signed in."""

    def __init__(self, server, name, *, by_link=False):
        self.server, self.cookies = server, {}
        path, fields = "/accounts/login/", {"username": name, "password": PASSWORD}
        if by_link:
            path, fields = urlsplit(server.cli("user", "link", name).stdout.strip()).path, {}
        self._keep(server.http.get(path))
        assert self.post(path, fields, {}).status_code == 302

    def post(self, path, fields, headers):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        headers = headers | {"Cookie": cookie, "X-CSRFToken": self.cookies["plangate_csrf"]}
        return self._keep(self.server.http.post(path, data=fields, headers=headers))

    def _keep(self, response):
        self.cookies |= dict(response.cookies)
        self.server.http.cookies.clear()
        return response


def holder(api, name, *, confirmed=True):
    """In the test's own process."""
    found = Holder(api.signed_in(name)).enrol()
    if confirmed:
        keys.confirm(stored(found.device), None)
    return found


def enrolled(person):
    """A confirmed device, with no browser."""
    device = Device()
    key = Passkey(credential_id=device.code, public_key=device.key, fingerprint=device.code, host="localhost")
    keys.confirm(keys.enrol(person, key, "Phone"), None)
    return device


def signature_of(device, *statements):
    made = device.assertion(*statements)
    return Signature(stored(device), made, paths([leaf(each, made["nonce"]) for each in statements]))


def stored(device):
    return Passkey.objects.filter(fingerprint=device.code).first()


def remote_holder(server, name):
    found = Holder(Remote(server, name), Device(server.public_url)).enrol()
    server.cli("passkey", "confirm", name, found.device.code)
    return found
