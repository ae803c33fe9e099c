from django.apps import AppConfig
from django.db.models.signals import post_migrate

from ledger.guards import install_guards


class LedgerConfig(AppConfig):
    name = "ledger"
    timers = {"ledger.seals.seal": 60}

    def ready(self) -> None:
        post_migrate.connect(install_guards, sender=self)
