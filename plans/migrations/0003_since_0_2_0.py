import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import ledger.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0002_since_0_1_0"),
        ("plans", "0002_since_0_1_0"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        # The table comes from `approvals`, with its rows.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Comment",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("step_id", models.CharField(blank=True, max_length=128)),
                        ("text", ledger.fields.ProseField()),
                        ("created_at", models.DateTimeField()),
                        ("argument", ledger.fields.ProseField(blank=True, default="")),
                        ("first_line", models.PositiveIntegerField(default=0)),
                        ("last_line", models.PositiveIntegerField(default=0)),
                        ("passage", ledger.fields.ProseField(blank=True, default="")),
                        (
                            "author",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="+",
                                to=settings.AUTH_USER_MODEL,
                            ),
                        ),
                        (
                            "gate",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.PROTECT,
                                related_name="comments",
                                to="plans.gate",
                            ),
                        ),
                        (
                            "version",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.PROTECT, related_name="comments", to="plans.version"
                            ),
                        ),
                    ],
                    options={"ordering": ["id"], "db_table": "approvals_comment"},
                ),
            ]
        ),
        migrations.AlterModelTable("comment", None),
        migrations.RenameModel("Answer", "IdempotencyRecord"),
        migrations.RenameField("attempt", "lent", "allowance_requires"),
        migrations.RenameField("step", "lent", "allowance_requires"),
        migrations.AlterField(
            "attempt",
            "allowed_by",
            ledger.fields.CanonicalField(help_text="The names of those who approved its allowance", null=True),
        ),
        migrations.AlterField(
            "idempotencyrecord",
            "plan",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="idempotency_records",
                to="plans.plan",
            ),
        ),
        migrations.AlterField(
            "plan",
            "policy_version",
            models.PositiveIntegerField(help_text="The policy under which its bound steps were evaluated"),
        ),
    ]
