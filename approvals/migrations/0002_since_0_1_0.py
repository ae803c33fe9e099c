import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import ledger.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0001_initial"),
        ("plans", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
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
                    ("gate.decided", "Decided"),
                    ("gate.closed", "Closed"),
                    ("plan.stuck", "Stuck"),
                ],
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            name="Post",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("channel", models.CharField(db_index=True, max_length=32)),
                ("ts", models.CharField(blank=True, help_text="Slack's id for it, once it is posted", max_length=32)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="SlackCode",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hash", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                ("workspace", models.CharField(blank=True, max_length=32)),
                ("member", models.CharField(blank=True, max_length=32)),
                ("name", ledger.fields.ProseField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="SlackLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("workspace", models.CharField(max_length=32)),
                ("member", models.CharField(max_length=32)),
                ("name", ledger.fields.ProseField(help_text="In Slack, when it was linked")),
                (
                    "vouchers",
                    ledger.fields.CanonicalField(
                        default=list, help_text="Who else was behind the sign-in that linked it"
                    ),
                ),
                ("sso_subject", models.CharField(blank=True, max_length=255)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="delivery",
            name="one_delivery_per_receiver",
        ),
        migrations.AddField(
            model_name="post",
            name="gate",
            field=models.ForeignKey(
                db_index=False,
                help_text="None: purged, and to be deleted",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="plans.gate",
            ),
        ),
        migrations.AddField(
            model_name="post",
            name="plan",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="plans.plan"),
        ),
        migrations.AddField(
            model_name="delivery",
            name="post",
            field=models.ForeignKey(
                help_text="If it carries only that",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="approvals.post",
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(fields=("burst", "post"), name="one_delivery_per_post"),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(
                condition=models.Q(("post", None)), fields=("burst", "receiver"), name="one_delivery_per_receiver"
            ),
        ),
        migrations.AddField(
            model_name="slackcode",
            name="person",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="slacklink",
            name="person",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddConstraint(
            model_name="post",
            constraint=models.UniqueConstraint(fields=("gate", "channel"), name="one_post_per_channel"),
        ),
        migrations.AddConstraint(
            model_name="slacklink",
            constraint=models.UniqueConstraint(fields=("workspace", "member"), name="one_person_per_slack_account"),
        ),
    ]
