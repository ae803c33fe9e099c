from django.apps import AppConfig
from django.conf import settings


class AuditConfig(AppConfig):
    name = "audit"
    label = "plangate"  # as its released tables and migrations are named
    timers = {
        "audit.index.index_resting_plans": 5,
        "audit.purge.forget_purged_plans": 10,
        **{
            f"audit.telemetry.{signal}.export": settings.PLANGATE_TELEMETRY.seconds_between
            for signal in settings.PLANGATE_TELEMETRY.signals
        },
    }
