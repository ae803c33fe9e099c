"""The apps, and how pages are served."""

from pathlib import Path

from csp.constants import NONE, SELF

from plangate.settings.installation import PLANGATE_DEMO, address, env, host
from plangate.settings.sso import SSO_APPS, SSO_MIDDLEWARE
from plangate.settings.variables import networks, whole_number

# A wheel has these folders inside the package, and a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
ASSETS_DIR = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

ALLOWED_HOSTS = [host, "localhost", "127.0.0.1", "[::1]", *env.list("PLANGATE_ALLOWED_HOSTS", default=[])]
CSRF_TRUSTED_ORIGINS = [f"{address.scheme}://{address.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = address.scheme == "https"
SECURE_SSL_HOST = address.netloc
SECURE_REDIRECT_EXEMPT = [r"^(healthz|metrics)$"]
# Half a year. Browsers' preload lists ask for a whole one, so no host gets onto them unless its operator raises this.
SECURE_HSTS_SECONDS = whole_number("PLANGATE_HSTS_SECONDS", 180 * 86400) if SECURE_SSL_REDIRECT else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
PLANGATE_TRUSTED_PROXIES = networks("PLANGATE_TRUSTED_PROXIES")
# Cookies ignore the port, so the demo would otherwise sign a person out of a real installation beside it.
SESSION_COOKIE_NAME = "plangate_demo_session" if PLANGATE_DEMO else "plangate_session"
CSRF_COOKIE_NAME = "plangate_csrf"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    *SSO_APPS,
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
    "audit",
    "plangate.server",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "plangate.server.middleware.static_files",
    "plangate.monitoring.requests.observe",
    "approvals.pages.live.people_first",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "plangate.api.errors.in_json",
    "django.middleware.common.CommonMiddleware",
    "accounts.unsent_input.plain_line_breaks",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "accounts.language.ReadersLanguage",
    "django_htmx.middleware.HtmxMiddleware",
    "plangate.server.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "accounts.credentials.Vouched",
    "accounts.sent_forms.OnlyOnce",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    *SSO_MIDDLEWARE,
    "axes.middleware.AxesMiddleware",
    "plangate.server.middleware.ConsistentReads",
    "plangate.server.handler.LongPolls",  # last, so that every other has let the request in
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
                "approvals.pages.frame.frame",
            ],
            "builtins": [
                "approvals.templatetags.ui",
                "approvals.templatetags.words",
                "django.templatetags.i18n",
                "django.contrib.humanize.templatetags.humanize",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
SERVESTATIC_USE_FINDERS = True  # so that no installation needs `collectstatic`
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LOCALE_PATHS = [_PACKAGE / "locale"]
FORMAT_MODULE_PATH = "plangate.formats"
TIME_ZONE = "UTC"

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
