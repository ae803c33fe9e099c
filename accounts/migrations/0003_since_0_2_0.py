from django.db import migrations, models

import accounts.models
import ledger.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_since_0_1_0"),
    ]

    operations = [
        migrations.AlterField(
            model_name="user",
            name="name",
            field=models.CharField(
                max_length=128, unique=True, validators=[accounts.models.validate_name], verbose_name="name"
            ),
        ),
        migrations.RenameField("user", "groups", "permanent_groups"),
        migrations.AddField(
            model_name="user",
            name="temporary_groups",
            field=ledger.fields.CanonicalField(
                blank=True, default=dict, help_text="When each ends, until that is recorded"
            ),
        ),
        migrations.AddField(model_name="user", name="away_until", field=models.DateTimeField(blank=True, null=True)),
        migrations.AddField(
            model_name="user",
            name="language",
            field=models.CharField(blank=True, default="", help_text="Empty: that of their browser", max_length=10),
        ),
        migrations.AddField(
            model_name="user",
            name="chat_linked_at",
            field=models.DateTimeField(blank=True, help_text="Their approvals in chat count from then", null=True),
        ),
    ]
