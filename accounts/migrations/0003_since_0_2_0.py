from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_since_0_1_0"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="chat_linked_at",
            field=models.DateTimeField(blank=True, help_text="Their approvals in chat count from then", null=True),
        ),
    ]
