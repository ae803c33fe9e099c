from django.db import migrations, models

import ledger.fields


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="LongText",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("stream", models.CharField(db_index=True, max_length=128)),
                ("text", models.TextField()),
            ],
        ),
        # The column stays as it is, and SQLite would copy the whole table.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(model_name="eventdata", name="text", field=ledger.fields.CanonicalTextField())
            ]
        ),
    ]
