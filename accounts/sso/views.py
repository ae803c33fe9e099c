from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from accounts.sso import provider
from accounts.sso.config import Config
from accounts.sso.errors import NotSignedIn
from accounts.sso.people import admit
from ledger.append import record
from ledger.db.transactions import writing


@login_not_required
@never_cache
@require_GET
def start(request: HttpRequest, config: Config) -> HttpResponse:
    """Reached by a link. After a form, the CSP's `form-action` would have to name every host on the provider's way."""
    wanted = request.GET.get("next", "")
    next_url = wanted if url_has_allowed_host_and_scheme(wanted, None) and wanted[0] == "/" else "/"
    try:
        return provider.depart(request, config, next_url)
    except NotSignedIn as refusal:
        return _refused(request, refusal)


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest, config: Config) -> HttpResponse:
    try:
        claims, next_url = provider.arrive(request, config)
        user = admit(config, claims)
    except NotSignedIn as refusal:
        return _refused(request, refusal)
    with writing():
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
        # A moment and not a length, which each change to the session would start again.
        request.session.set_expiry(timezone.now() + config.session)
        record("user.signed_in", user.name, method="sso")
    return redirect(next_url)


def _refused(request: HttpRequest, refusal: NotSignedIn) -> HttpResponse:
    return render(request, "accounts/sso_refused.html", {"reason": str(refusal)}, status=refusal.status)
