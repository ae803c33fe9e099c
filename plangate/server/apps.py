from importlib import import_module

from django.apps import AppConfig


class ServerConfig(AppConfig):
    name = "plangate.server"

    def ready(self) -> None:
        import_module("plangate.celery")  # so that tasks go to this project's broker
