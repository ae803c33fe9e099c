from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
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
    ]
