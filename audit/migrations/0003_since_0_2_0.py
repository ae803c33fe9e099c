from django.db import migrations, models

import ledger.fields


def index_again(apps, _schema_editor):
    """More events have a record now, and some figures count otherwise. A purged plan's cannot be derived again."""
    for name in ("Record", "Measure", "Indexed"):
        apps.get_model("plangate", name).objects.filter(plan__purged_at=None).delete()


class Migration(migrations.Migration):
    dependencies = [
        ("plangate", "0002_since_0_1_0"),
    ]

    operations = [
        migrations.AlterField(
            model_name="record",
            name="outcome",
            field=models.CharField(
                choices=[
                    ("approved", "Approved"),
                    ("rejected", "Rejected"),
                    ("edited", "Edited"),
                    ("kept", "Result kept"),
                    ("revoked", "Revoked"),
                    ("expired", "Expired"),
                    ("refused", "Refused by Plangate"),
                    ("happened", "It happened"),
                    ("did_not_happen", "It did not happen"),
                    ("answered", "Answered"),
                    ("declined", "Declined"),
                    ("allowed", "Allowed by"),
                    ("unapproved", "Made without approval"),
                    ("acknowledged", "Acknowledged"),
                    ("objected", "Objected to"),
                    ("effect", "Effect"),
                    ("trigger", "Trigger"),
                    ("replanned", "Replanned"),
                    ("succeeded", "Plan succeeded"),
                    ("failed", "Plan failed"),
                    ("cancelled", "Plan cancelled"),
                    ("purged", "Plan purged"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="approvers",
            field=models.TextField(blank=True, default="", help_text="Of an effect, sorted and with commas between"),
        ),
        migrations.AddField(
            model_name="record",
            name="authority",
            field=models.CharField(
                blank=True,
                choices=[
                    ("people", "Approved by people"),
                    ("allowance", "Under an allowance"),
                    ("policy", "With nobody asked"),
                    ("unapproved", "Without approval"),
                ],
                default="",
                help_text="Of an effect",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="waited",
            field=models.FloatField(help_text="Of a decision: the seconds since its gate opened", null=True),
        ),
        migrations.AlterField(model_name="record", name="args", field=ledger.fields.CanonicalTextField(blank=True)),
        migrations.AddField("record", "traceparent", models.CharField(blank=True, default="", max_length=55)),
        migrations.AddField(
            "indexed",
            "traces_sent",
            models.PositiveIntegerField(default=0, help_text="The `seq` up to which the collector has its spans"),
        ),
        migrations.AddField(
            "indexed",
            "logs_sent",
            models.PositiveIntegerField(default=0, help_text="The `seq` up to which the collector has its records"),
        ),
        migrations.CreateModel(
            name="Counter",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(help_text="The hash of the next three", max_length=64, unique=True)),
                (
                    "agents",
                    ledger.fields.CanonicalField(help_text="The name of the plans' agent, after those above it"),
                ),
                ("name", models.CharField(choices=[("calls", "Calls"), ("decisions", "Decisions")], max_length=10)),
                ("labels", ledger.fields.CanonicalField()),
                ("count", models.PositiveBigIntegerField(default=0)),
                ("seconds", models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="ExportLease",
            fields=[
                ("signal", models.CharField(max_length=6, primary_key=True, serialize=False)),
                ("until", models.DateTimeField()),
            ],
        ),
        migrations.RunPython(index_again, migrations.RunPython.noop),
    ]
