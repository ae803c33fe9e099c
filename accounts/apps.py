from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "accounts"
    timers = {"accounts.memberships.record_ends": 1}
