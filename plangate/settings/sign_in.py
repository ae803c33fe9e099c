"""Passwords and tokens."""

import re
from datetime import timedelta

from django.core.exceptions import ImproperlyConfigured

from plangate.settings.installation import env


def _rate(text: str) -> tuple[int, int] | None:
    """So many requests in so many seconds."""
    periods = {"second": 1, "minute": 60, "hour": 3600}
    if text == "off":
        return None
    if found := re.fullmatch(rf"([1-9]\d{{0,11}})/({'|'.join(periods)})", text):
        return int(found[1]), periods[found[2]]
    raise ImproperlyConfigured(
        f"PLANGATE_RATE_LIMIT is '{text}'. Give `off`, or requests a second, minute or hour, as in 600/minute."
    )


PLANGATE_RATE_LIMIT = _rate(env.str("PLANGATE_RATE_LIMIT", "").strip().lower() or "60000/minute")

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "/"
# By name and not by address: guesses can come from many addresses, and behind a proxy everyone shares one.
AXES_LOCKOUT_PARAMETERS = ["username"]
SILENCED_SYSTEM_CHECKS = ["axes.W006"]
AXES_USERNAME_FORM_FIELD = "username"
AXES_USERNAME_CALLABLE = "accounts.views.throttled_name"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_CALLABLE = "accounts.views.locked_out"
