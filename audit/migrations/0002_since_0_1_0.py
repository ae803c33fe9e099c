from django.db import migrations, models

ANSWERS = {
    ("in_doubt", "approved"): "happened",
    ("in_doubt", "rejected"): "did_not_happen",
    ("question", "approved"): "answered",
    ("question", "rejected"): "declined",
}


def rename_outcomes(apps, schema_editor):
    records, gates = apps.get_model("plangate", "Record").objects, apps.get_model("plans", "Gate").objects
    for (kind, old), new in ANSWERS.items():
        records.filter(outcome=old, gate__in=gates.filter(kind=kind).values("pk")).update(outcome=new)
    # So that these plans are measured again: a revoked approval was counted as approved.
    revoked = records.filter(outcome="revoked").values("plan")
    apps.get_model("plangate", "Indexed").objects.filter(plan__in=revoked).update(moved_at=None)


class Migration(migrations.Migration):
    dependencies = [
        ("plangate", "0001_initial"),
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
                    ("happened", "It happened"),
                    ("did_not_happen", "It did not happen"),
                    ("answered", "Answered"),
                    ("declined", "Declined"),
                    ("allowed", "Allowed by"),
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
            name="via",
            field=models.CharField(
                blank=True, default="", help_text="Of a decision: the way that it counts as", max_length=7
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="vouchers",
            field=models.TextField(blank=True, default="", help_text="Of a decision, with spaces between"),
        ),
        migrations.RunPython(rename_outcomes, migrations.RunPython.noop),
    ]
