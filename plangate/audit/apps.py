from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "plangate.audit"
    label = "plangate"  # as its released tables and migrations are named
    timers = {
        "plangate.audit.index.index_resting_plans": 5,
        "plangate.audit.purge.forget_purged_plans": 10,
    }
