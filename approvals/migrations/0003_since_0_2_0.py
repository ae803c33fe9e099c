import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def date_chat_links(apps, _schema_editor):
    links = apps.get_model("approvals", "SlackLink").objects.filter(person=models.OuterRef("pk"))
    apps.get_model("accounts", "User").objects.update(chat_linked_at=models.Subquery(links.values("created_at")))


def add_unattended_topic(apps, _schema_editor):
    for subscription in apps.get_model("approvals", "Subscription").objects.all():
        subscription.topics = sorted({*subscription.topics, "unattended"})
        subscription.save()


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_since_0_2_0"),
        ("approvals", "0002_since_0_1_0"),
        ("plans", "0003_since_0_2_0"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[migrations.DeleteModel("Comment")]),  # now in `plans`
        migrations.RemoveConstraint("delivery", "one_delivery_per_post"),
        migrations.RemoveConstraint("delivery", "one_delivery_per_receiver"),
        migrations.RemoveIndex("delivery", "delivery_by_receiver"),
        migrations.RenameModel("Burst", "Batch"),
        migrations.RenameField("notice", "burst", "batch"),
        migrations.RenameField("delivery", "burst", "batch"),
        migrations.AddIndex("delivery", models.Index(fields=["receiver", "batch"], name="delivery_by_receiver")),
        migrations.AddConstraint(
            "delivery", models.UniqueConstraint(fields=("batch", "post"), name="one_delivery_per_post")
        ),
        migrations.AddConstraint(
            "delivery",
            models.UniqueConstraint(
                condition=models.Q(("post", None)), fields=("batch", "receiver"), name="one_delivery_per_receiver"
            ),
        ),
        migrations.CreateModel(
            name="Dismissal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("suggestion", models.CharField(max_length=16, unique=True)),
                ("at", models.DateTimeField()),
                (
                    "by",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AlterField(
            "notice",
            "type",
            models.CharField(
                choices=[
                    ("gate.opened", "Opened"),
                    ("gate.reopened", "Reopened"),
                    ("gate.changed", "Terms changed"),
                    ("gate.escalated", "Escalated"),
                    ("gate.expiring", "About to expire"),
                    ("gate.unattended", "Too few people are present"),
                    ("gate.decided", "Decided"),
                    ("gate.closed", "Closed"),
                    ("plan.stuck", "Stuck"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddConstraint(
            "notice",
            models.UniqueConstraint(
                condition=models.Q(("type", "gate.unattended")), fields=("gate",), name="one_unattended_notice"
            ),
        ),
        migrations.RunPython(date_chat_links, migrations.RunPython.noop),
        migrations.RunPython(add_unattended_topic, migrations.RunPython.noop),
    ]
