from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import path

from accounts import absence_views, language, views
from accounts.passkeys import views as passkeys

urlpatterns = [
    path("accounts/", passkeys.account, name="account"),
    path("accounts/language/", language.choose, name="choose-language"),
    path("accounts/passkeys/", passkeys.add, name="add-passkey"),
    path("accounts/passkeys/unlock/", passkeys.unlock, name="unlock-passkeys"),
    path("accounts/passkeys/<int:key_id>/confirm/", passkeys.confirm, name="confirm-passkey"),
    path("accounts/passkeys/<int:key_id>/remove/", passkeys.remove, name="remove-passkey"),
    path("accounts/away/", absence_views.away, name="away"),
    path("accounts/away/end/", absence_views.back, name="end-absence"),
    path("accounts/login/", views.LoginView.as_view(), name="login"),
    path("accounts/logout/", LogoutView.as_view(), name="logout"),
    path("accounts/link/<secret>/", views.sign_in_link, name="sign-in-link"),
    path("accounts/password/", views.password, name="password"),
]

if settings.PLANGATE_OIDC:
    from accounts.sso import views as sso

    urlpatterns += [
        path("accounts/sso/", sso.start, {"config": settings.PLANGATE_OIDC}, name="sso"),
        path("accounts/sso/callback/", sso.callback, {"config": settings.PLANGATE_OIDC}, name="sso-callback"),
    ]
