"""A new database is made from the models, and an old one by migrations. The two must not differ."""

import subprocess
import sys
from collections import Counter

import pytest

from tests.support import sso
from tests.support.databases import inherited_environment

pytestmark = [pytest.mark.slow, pytest.mark.once]

# Indexes and constraints are compared without their names, which a renamed column leaves as they were.
DESCRIBE = """
import sys, django
from django.core.management import call_command
from django.db import connection

django.setup()
from plangate.schema import create_tables

create_tables() if sys.argv[1] == "models" else call_command("migrate", verbosity=0)
look, cursor = connection.introspection, connection.cursor()
for table in look.table_names():
    if table.startswith(("auth_", "django_content_type")):  # Django's permissions, which nothing here reads
        continue
    for column in look.get_table_description(cursor, table):
        print(table, column)
    for constraint in look.get_constraints(cursor, table).values():
        print(table, constraint)
    print(table, "rows:", cursor.execute(f"SELECT COUNT(*) FROM {table}").fetchone())
triggers = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal",
}
print("triggers:", sorted(cursor.execute(triggers[connection.vendor]).fetchall()))
"""


@pytest.mark.parametrize("vendor", ["sqlite", "postgresql"])
def test_the_models_and_the_migrations_make_the_same_tables(vendor, request, tmp_path):
    def made_from(source):
        env = {"PLANGATE_HOME": str(tmp_path / source), "DJANGO_SETTINGS_MODULE": "plangate.settings"}
        if vendor == "postgresql":
            env["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
        env |= inherited_environment() | sso.variables()
        return Counter(
            subprocess.check_output([sys.executable, "-c", DESCRIBE, source], env=env, text=True).splitlines()
        )

    new, old = made_from("models"), made_from("migrations")
    assert any(line.startswith("triggers: [('ledger_event") for line in new)
    assert [*(new - old), *(old - new)] == []
