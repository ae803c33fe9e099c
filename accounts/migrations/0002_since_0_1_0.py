import json
from collections import defaultdict

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import ledger.fields


def find_vouchers(apps, _schema_editor):
    """The ledger does not say which link led to which password, so all who ever let a person in stay behind them."""
    types = ("user.added", "user.changed", "user.link_issued", "token.issued")
    events = apps.get_model("ledger", "Event").objects.filter(stream__name="system", type__in=types)
    behind, signing_in = defaultdict(set), defaultdict(set)
    for type, actor, text in list(events.order_by("seq").values_list("type", "actor", "stored__text")):
        data = json.loads(text or "{}")
        if actor == "plangate" or not data or (type == "user.changed" and "sso_subject" not in data):
            continue
        vouchers = {actor, *behind[actor]} - {data["name"]}
        behind[data["name"]] |= vouchers
        if type == "token.issued":
            apps.get_model("accounts", "Token").objects.filter(pk=data["token"]).update(vouchers=sorted(vouchers))
        else:
            signing_in[data["name"]] |= vouchers
    for name, vouchers in signing_in.items():
        apps.get_model("accounts", "User").objects.filter(name=name).update(sign_in_vouchers=sorted(vouchers))
        apps.get_model("accounts", "SignInLink").objects.filter(user__name=name).update(vouchers=sorted(vouchers))


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("ledger", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SentForm",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("sent_at", models.DateTimeField(db_index=True)),
                ("led_to", models.TextField(blank=True, help_text="The address of its outcome, once it has one")),
            ],
        ),
        migrations.AddField(
            model_name="signinlink",
            name="vouchers",
            field=ledger.fields.CanonicalField(default=list),
        ),
        migrations.AddField(
            model_name="token",
            name="vouchers",
            field=ledger.fields.CanonicalField(default=list),
        ),
        migrations.AddField(
            model_name="user",
            name="sign_in_vouchers",
            field=ledger.fields.CanonicalField(
                blank=True, default=list, help_text="Behind their password or single sign-on"
            ),
        ),
        migrations.CreateModel(
            name="Passkey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", ledger.fields.ProseField()),
                ("credential_id", models.TextField(unique=True)),
                ("public_key", models.TextField(help_text="COSE, in base64url")),
                ("fingerprint", models.CharField(max_length=16, unique=True)),
                ("host", models.CharField(max_length=255)),
                ("sign_count", models.PositiveBigIntegerField(default=0)),
                (
                    "vouchers",
                    ledger.fields.CanonicalField(
                        default=list, help_text="Who else may have enrolled it, and so cannot confirm it"
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("confirmed_at", models.DateTimeField(null=True)),
                ("confirmed_by", models.CharField(blank=True, max_length=128)),
                ("removed_at", models.DateTimeField(null=True)),
                ("removed_by", models.CharField(blank=True, max_length=128)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="passkeys",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.RunPython(find_vouchers, migrations.RunPython.noop),
    ]
