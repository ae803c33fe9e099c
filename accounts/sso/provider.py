"""The exchange with the provider: the code flow with PKCE, as allauth speaks it."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote_plus

from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext

from accounts.sso.config import Config
from accounts.sso.errors import Interrupted, ProviderFailed

logger = logging.getLogger(__name__)


class _Adapter(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def __init__(self, request: HttpRequest, provider: "_Provider") -> None:
        super().__init__(request, provider.sub_id)
        self._provider = provider

    def get_provider(self) -> "_Provider":
        return self._provider  # allauth would look for it in a table

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return f"{settings.PLANGATE_URL}{reverse('sso-callback')}"

    def redeem_code(self, request: HttpRequest, app: SocialApp, verifier: str) -> Any:
        """A provider lists every way in which it takes credentials, and not the one that it allows this client."""
        plain = app.client_id, app.secret
        # OAuth has Basic credentials form-encoded, and some providers do not decode them.
        basic = [(True, *map(quote_plus, plain)), (True, *plain)]
        ways = [*basic, (False, *plain)] if self.basic_auth else [(False, *plain), *basic]
        client, refusals = self.get_client(request, app), []
        for way in dict.fromkeys(ways):
            client.basic_auth, client.consumer_key, client.consumer_secret = way
            try:
                return self.get_access_token_data(request, app, client, verifier)
            except OAuth2Error as refusal:
                refusals.append(str(refusal))
                if "invalid_grant" in str(refusal):  # it knew the client, and refuses the code
                    break
        raise OAuth2Error("; ".join(dict.fromkeys(refusals)))

    @cached_property
    def openid_config(self) -> Any:
        described, expected = super().openid_config, self._provider.app.settings["server_url"]
        if described["issuer"].rstrip("/") != expected:
            raise OAuth2Error(f"Its issuer is {described['issuer']}, and PLANGATE_OIDC_ISSUER is {expected}")
        return described


class _Provider(OpenIDConnectProvider):  # type: ignore[misc]
    def __init__(self, request: HttpRequest, config: Config) -> None:
        options = {"server_url": config.issuer, "scope": config.scopes, "oauth_pkce_enabled": True}
        app = SocialApp(provider=self.id, client_id=config.client_id, secret=config.client_secret, settings=options)
        super().__init__(request, app)

    def get_oauth2_adapter(self, request: HttpRequest) -> _Adapter:
        return _Adapter(request, self)


def depart(request: HttpRequest, config: Config, next_url: str) -> HttpResponse:
    """The redirect to the provider."""
    nonce = secrets.token_urlsafe()
    with _asking():
        redirect: HttpResponse = _Provider(request, config).redirect(
            request, "login", next_url, data=nonce, auth_params={"nonce": nonce}
        )
    return redirect


def arrive(request: HttpRequest, config: Config) -> tuple[dict[str, Any], str]:
    """The provider's claims about the person who has come back, and where they were going."""
    if request.GET.get("error") == "access_denied":
        raise Interrupted(gettext("The sign-in was cancelled or denied at your organisation’s page."))
    provider = _Provider(request, config)
    try:
        state = provider.unstash_redirect_state(request, request.GET.get("state", ""))
    except PermissionDenied:
        raise Interrupted(gettext("This sign-in has expired, or was started in another browser.")) from None
    with _asking():
        if "code" not in request.GET:
            raise OAuth2Error(f"It answered {request.GET.get('error', '')[:200]!r}")
        adapter, app = provider.get_oauth2_adapter(request), provider.app
        answer = adapter.redeem_code(request, app, state["pkce_code_verifier"])
        said = adapter.complete_login(request, app, adapter.parse_token(answer), response=answer).account.extra_data
        token, profile = said["id_token"], said["userinfo"]
        # OpenID Connect asks for both tests, and allauth makes neither.
        if token.get("nonce") != state["data"] or token["sub"] != profile["sub"]:
            raise OAuth2Error("Its ID token is for another sign-in")
    return token | profile, state["next"]


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except (OAuth2Error, OSError, LookupError, ValueError, TypeError, AttributeError) as error:
        # allauth takes the provider's JSON to have the right shape, hence the last four.
        logger.error("Single sign-on failed at the provider: %r", error.__cause__ or error)
        raise ProviderFailed(
            gettext("Your organisation’s sign-in service gave no usable answer. The server’s log has the cause.")
        ) from None
