"""Single sign-on by OpenID Connect. Only `provider` imports allauth, and only when it is configured."""
