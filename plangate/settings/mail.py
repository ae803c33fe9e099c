from plangate.settings.installation import env, host

# Without a server none is sent, where Django would try this machine's port 25.
EMAIL_ENABLED = bool(env.str("EMAIL_URL", ""))
_mail = env.email_url_config(env.str("EMAIL_URL", "") or "dummymail://")
EMAIL_BACKEND = _mail["EMAIL_BACKEND"]
EMAIL_HOST, EMAIL_PORT = _mail["EMAIL_HOST"], _mail["EMAIL_PORT"]
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _mail["EMAIL_HOST_USER"], _mail["EMAIL_HOST_PASSWORD"]
EMAIL_USE_TLS, EMAIL_USE_SSL = _mail.get("EMAIL_USE_TLS", False), _mail.get("EMAIL_USE_SSL", False)
EMAIL_FILE_PATH = _mail["EMAIL_FILE_PATH"]
DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", "") or f"Plangate <plangate@{host}>"
