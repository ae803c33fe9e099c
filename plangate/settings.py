"""Django's settings. All that an operator may choose comes from the environment: see docs/configuration.md."""

import secrets
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from csp.constants import NONE, SELF

from ledger.private_files import create_once
from plangate.home import ADDRESS_FILE, prepared_home

env = environ.Env()

PLANGATE_HOME = prepared_home()
PLANGATE_DEMO = env.bool("PLANGATE_DEMO", False)
LEDGER_KEY_FILE = PLANGATE_HOME / "ledger.key"

# A wheel has these folders inside the package, and a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
ASSETS_DIR = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

# The address, and who may be served
_last_served = PLANGATE_HOME / ADDRESS_FILE
PLANGATE_URL = (
    env.str("PLANGATE_URL", "") or (_last_served.read_text() if _last_served.exists() else "http://127.0.0.1:8000")
).rstrip("/")
_address = urlsplit(PLANGATE_URL)
_host = f"[{_address.hostname}]" if ":" in (_address.hostname or "") else _address.hostname
ALLOWED_HOSTS = [_host, "localhost", "127.0.0.1", "[::1]", *env.list("PLANGATE_ALLOWED_HOSTS", default=[])]
CSRF_TRUSTED_ORIGINS = [f"{_address.scheme}://{_address.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _address.scheme == "https"
# Cookies ignore the port, so the demo would otherwise sign a person out of a real installation beside it.
SESSION_COOKIE_NAME = "plangate_demo_session" if PLANGATE_DEMO else "plangate_session"
CSRF_COOKIE_NAME = "plangate_csrf"

_secret_file = PLANGATE_HOME / "secret.key"
if not env.str("PLANGATE_SECRET_KEY", "") and not _secret_file.exists():
    create_once(_secret_file, secrets.token_urlsafe(50).encode())
SECRET_KEY = env.str("PLANGATE_SECRET_KEY", "") or _secret_file.read_text()

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "csp",
    "django_htmx",
    "ninja",
    "servestatic",
    "template_partials",
    "ledger",
    "accounts",
    "plans",
    "approvals",
    "plangate",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "plangate.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
    "plangate.middleware.in_one_thread",
]
ROOT_URLCONF = "plangate.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "plangate.pages.context.frame",
            ],
            "builtins": ["plangate.templatetags.ui", "django.contrib.humanize.templatetags.humanize"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
SERVESTATIC_USE_FINDERS = True  # so that no installation needs `collectstatic`
USE_I18N = False
TIME_ZONE = "UTC"

# The database
EMBEDDED_DATABASE = not env.str("DATABASE_URL", "")
_database: dict[str, Any] = (
    {"ENGINE": "django.db.backends.sqlite3", "NAME": PLANGATE_HOME / "plangate.sqlite3"}
    if EMBEDDED_DATABASE
    else env.db()
)
if _database["ENGINE"] == "django.db.backends.sqlite3":
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        # A deferred transaction that starts to write fails at once if another has, whatever the timeout.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    }
else:
    _pool = {"min_size": 1, "max_size": env.int("PLANGATE_DB_POOL", 20), "timeout": 10}
    _database["OPTIONS"] = {"connect_timeout": 5, **_database.get("OPTIONS", {}), "pool": _pool}
    _database["CONN_HEALTH_CHECKS"] = True
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# The workers
EMBEDDED_BROKER = not env.str("CELERY_BROKER_URL", "")
CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or "memory://localhost/"
CELERY_BROKER_TRANSPORT_OPTIONS = {"polling_interval": 0.005} if EMBEDDED_BROKER else {}
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_CONCURRENCY = env.int("PLANGATE_CONCURRENCY", 128)

# E-mail. Without a server none is sent, where Django would try this machine's port 25.
EMAIL_ENABLED = bool(env.str("EMAIL_URL", ""))
_mail = env.email_url_config(env.str("EMAIL_URL", "") or "dummymail://")
EMAIL_BACKEND = _mail["EMAIL_BACKEND"]
EMAIL_HOST, EMAIL_PORT = _mail["EMAIL_HOST"], _mail["EMAIL_PORT"]
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _mail["EMAIL_HOST_USER"], _mail["EMAIL_HOST_PASSWORD"]
EMAIL_USE_TLS, EMAIL_USE_SSL = _mail.get("EMAIL_USE_TLS", False), _mail.get("EMAIL_USE_SSL", False)
EMAIL_FILE_PATH = _mail["EMAIL_FILE_PATH"]
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", "") or f"Plangate <plangate@{_host}>"

# Signing in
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

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}
DATA_UPLOAD_MAX_MEMORY_SIZE = None  # `plangate.asgi` has refused a large body before Django sees it

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "axes": {"level": "ERROR"}},
}
