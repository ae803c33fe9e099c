"""Signing in and out, and choosing a password."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth import views as auth_views
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from accounts.credentials import note_sign_in, vouchers_for
from accounts.http import Request
from accounts.links import find_link, redeem_link
from accounts.models import Passkey, SignInLink, User
from accounts.passkeys import ceremonies
from ledger.append import record
from ledger.db.transactions import writing
from ledger.fields import prose


class LoginView(auth_views.LoginView):
    template_name = "accounts/login.html"
    extra_context = {"offers_sso": bool(settings.PLANGATE_OIDC)}

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        is_offered = not ceremonies.why_unavailable() and Passkey.objects.usable().exists()
        return super().get_context_data(**kwargs) | {"offers_passkey": is_offered}

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if "sign" not in request.POST:
            return super().post(request, *args, **kwargs)
        statements = [{"type": "sign_in"}]
        if ceremonies.wants_challenge(request):
            return ceremonies.to_sign(request, None, statements)
        try:
            _sign_in_with(request, ceremonies.signature(request, None, statements).key)
        except ValidationError as refusal:
            messages.error(request, " ".join(refusal.messages))
            return redirect_to_login(self.get_success_url())
        return redirect(self.get_success_url())

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        with writing():
            response = super().form_valid(form)
            user = form.get_user()
            note_sign_in(self.request, user.sign_in_vouchers)
            record("user.signed_in", user.name, method="password")
        return response


def _sign_in_with(request: HttpRequest, key: Passkey) -> None:
    if not key.user.is_active:
        raise ValidationError(gettext("The account {user} is deactivated.").format(user=key.user.name))
    key.user.refuse_if_sso(gettext("{name} uses single sign-on, and cannot have a sign-in with a passkey."))
    with writing():
        login(request, key.user, backend="django.contrib.auth.backends.ModelBackend")
        note_sign_in(request, [] if key.counts else key.vouchers)
        record("user.signed_in", key.user.name, method="passkey")


@login_not_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def sign_in_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Only the button spends the link, because mail scanners and chats fetch it before its owner does."""
    if request.method == "POST":
        with writing():
            if link := redeem_link(secret):
                login(request, link.user, backend="django.contrib.auth.backends.ModelBackend")
                request.session["by_link"] = True
                note_sign_in(request, link.vouchers)
                record("user.signed_in", link.user.name, method="link")
                return redirect("/")
    elif link := find_link(secret):
        return render(request, "accounts/link.html", {"person": link.user})
    return render(request, "accounts/link_spent.html", status=410)


def password(request: Request) -> HttpResponse:
    if request.user.uses_sso:
        raise PermissionDenied(gettext("You use single sign-on, so you have no password here."))
    # A link is how someone who forgot their password gets back in, so it stands for the old one.
    knows_old = request.user.has_usable_password() and not request.session.get("by_link")
    form = (PasswordChangeForm if knows_old else SetPasswordForm)(request.user, request.POST or None)
    if form.is_valid():
        form.save(commit=False)
        with writing():
            # Not `save`: an admin may have handed the account to single sign-on since the request began.
            User.objects.filter(pk=request.user.pk, sso_subject="").update(
                password=request.user.password, sign_in_vouchers=vouchers_for(request.user, request.user)
            )
            SignInLink.objects.filter(user=request.user).delete()
            record("user.password_set", request.user.name)
        request.session.pop("by_link", None)
        update_session_auth_hash(request, request.user)
        messages.success(request, gettext("Your password is set."))
        return redirect("/")
    return render(request, "accounts/password.html", {"form": form})


def locked_out(request: HttpRequest, *_: Any, **__: Any) -> HttpResponse:
    return render(request, "accounts/locked_out.html", status=429)


def throttled_name(request: HttpRequest, credentials: dict[str, Any] | None = None) -> str:
    """The name that failed sign-ins count against: as the form reads it, so that no other spelling gets more tries."""
    typed = (credentials or {}).get("username") or request.POST.get("username", "")
    return prose(User.normalize_username(typed.strip()))[:128]
