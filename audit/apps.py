from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "audit"
    label = "plangate"  # as its released tables and migrations are named
    timers = {
        "audit.index.index_resting_plans": 5,
        "audit.purge.forget_purged_plans": 10,
    }
