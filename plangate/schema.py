"""How the database's tables stand to this release's migrations, and making them in a new one."""

from django.apps import apps
from django.core.management import call_command
from django.db import connection, router
from django.db.migrations.executor import MigrationExecutor

from plangate.home import StartError

OWN_APPS = ("accounts", "approvals", "ledger", "plangate", "plans")


class Schema:
    def __init__(self) -> None:
        """Refuses a database that a later release has upgraded, because this one would misread it."""
        self._executor = MigrationExecutor(connection)
        self._graph = self._executor.loader.graph
        self._applied = set(self._executor.loader.applied_migrations)
        later = self._applied - set(self._executor.loader.disk_migrations)
        if own := sorted(".".join(key) for key in later if key[0] in OWN_APPS):
            raise StartError(f"A later release of Plangate has upgraded this database ({own[0]}). Install that one.")

    @property
    def is_new(self) -> bool:
        return not self._applied

    @property
    def is_behind(self) -> bool:
        return bool(self._executor.migration_plan(self._graph.leaf_nodes()))

    @property
    def reached(self) -> dict[str, str]:
        """The last migration that was applied to each installed app."""
        plan = self._executor.migration_plan(self._graph.leaf_nodes(), clean_start=True)
        return {step.app_label: step.name for step, _ in plan if (step.app_label, step.name) in self._applied}

    @property
    def foreign_apps(self) -> list[str]:
        """Apps of some other Django project that have tables here."""
        return sorted({app for app, _ in self._applied} - self._executor.loader.migrated_apps)


def create_tables() -> None:
    """Make a new database's tables from the models, since replaying their migrations takes seconds.

    So a migration must add no row that a new database needs. A test compares the two ways.
    """
    with connection.schema_editor() as editor:  # one transaction, so an interrupted start leaves no table behind
        for model in apps.get_models():
            if router.allow_migrate_model(connection.alias, model):
                editor.create_model(model)
        call_command("migrate", fake=True, verbosity=0, skip_checks=True)
