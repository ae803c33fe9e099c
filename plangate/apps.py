from importlib import import_module

from django.apps import AppConfig


class PlangateConfig(AppConfig):
    name = "plangate"
    timers = {
        "plangate.pool.watch": 0.5,
        "plangate.audit.index.index_resting_plans": 5,
        "plangate.audit.purge.forget_purged_plans": 10,
    }

    def ready(self) -> None:
        import_module("plangate.celery")  # so that nudges go to this project's broker
