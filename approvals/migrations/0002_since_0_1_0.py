import django.db.models.deletion
from django.db import migrations, models

import ledger.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0001_initial"),
        ("plans", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Silence",
            fields=[
                ("line", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("until", models.DateTimeField(help_text="None: until an admin gets a message through", null=True)),
            ],
        ),
        migrations.AddField(
            model_name="comment",
            name="argument",
            field=ledger.fields.ProseField(blank=True, default=""),
        ),
        migrations.AddField(
            model_name="comment",
            name="first_line",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="comment",
            name="gate",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="comments", to="plans.gate"
            ),
        ),
        migrations.AddField(
            model_name="comment",
            name="last_line",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="comment",
            name="passage",
            field=ledger.fields.ProseField(blank=True, default=""),
        ),
        migrations.AlterField(
            model_name="notice",
            name="type",
            field=models.CharField(
                choices=[
                    ("gate.opened", "Opened"),
                    ("gate.reopened", "Reopened"),
                    ("gate.changed", "Terms changed"),
                    ("gate.escalated", "Escalated"),
                    ("gate.expiring", "About to expire"),
                    ("gate.closed", "Closed"),
                    ("plan.stuck", "Stuck"),
                ],
                max_length=20,
            ),
        ),
    ]
