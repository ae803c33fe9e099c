from collections import Counter

import django.db.models.deletion
import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models

import ledger.fields


def fill_in(apps, _schema_editor):
    Plan, Step, Tally = (apps.get_model("plans", name) for name in ("Plan", "Step", "Tally"))
    # A bound step was last examined under its plan's policy.
    policy = Plan.objects.filter(pk=models.OuterRef("plan")).values("policy_version")
    Step.objects.filter(ended_at=None).update(context_policy=models.Subquery(policy))
    # A running plan with nothing left to do can only be an open one.
    unfinished = Step.objects.filter(plan=models.OuterRef("pk"), ended_at=None)
    Plan.objects.filter(~models.Exists(unfinished), state="running", proposal=None).update(is_quiet=True)
    # These shares could not be worked out, and were stored as zero. They are now counted as unknown.
    counts = Counter()
    for tally in Tally.objects.filter(per="").select_related("attempt").order_by("at", "pk"):
        counts[tally.series] += tally.attempt is None or tally.attempt.outcome in ("unknown", "happened")
        tally.amount, tally.running = "1", str(counts[tally.series])
        tally.save()
    _invite(apps.get_model("plans", "Gate"))
    _keep_starter(apps.get_model("plans", "PolicyVersion"), apps.get_model("accounts", "User"))


def _invite(gate_model):
    from django.utils import timezone

    now = timezone.now()
    for gate in list(gate_model.objects.only("requires", "opened_at", "closed_at")):
        age = ((gate.closed_at or now) - gate.opened_at).total_seconds()
        asked = [each for each in gate.requires if each["rule"] and each["group"]]
        escalated = [each["escalate_to"] for each in asked if each["escalate_to"] and age >= each["escalate_after"]]
        if groups := sorted({*(each["group"] for each in asked), *escalated}):
            gate_model.objects.filter(pk=gate.pk).update(invited=groups)


def _keep_starter(version_model, user_model):
    """Today's starter policy lets admins edit it, and an upgrade must give them no power."""
    import hashlib

    from django.utils import timezone

    if user_model.objects.exists():
        document = '{"self_approval":"allow"}'
        version_model.objects.create(
            number=0,
            text="# The starter policy holds until you apply your own. Every plan is reviewed, and while no tool\n"
            "# is listed, every call to a tool waits for a person and is then run by its agent.\n"
            "review: always\nself_approval: allow\n",
            document=document,
            hash=hashlib.sha256(document.encode()).hexdigest(),
            applied_at=timezone.now(),
        )


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_since_0_1_0"),
        ("plans", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Allowance",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool", ledger.fields.ProseField()),
                ("calls", models.PositiveIntegerField(default=0)),
                ("totals", ledger.fields.CanonicalField(default=dict, help_text="As text, which no database rounds")),
                ("granted_at", models.DateTimeField(null=True)),
                (
                    "ending",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("rejected", "Rejected"),
                            ("edited", "Edited"),
                            ("revoked", "Revoked"),
                            ("expired", "Expired"),
                            ("withdrawn", "Withdrawn by the policy"),
                            ("goal_changed", "Ended by a new goal"),
                            ("plan_ended", "Ended with the plan"),
                            ("restored", "Ended by a restore"),
                        ],
                        max_length=12,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(help_text="The hash of its id, which may be any text", max_length=64)),
                (
                    "asked",
                    models.CharField(blank=True, help_text="The hash of the call as it was first asked", max_length=64),
                ),
                ("is_withdrawn", models.BooleanField(default=False)),
                (
                    "awaited_until",
                    models.DateTimeField(help_text="While its asker last heard `waiting`: that wait's end", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Halt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("by_admin", models.BooleanField(help_text="Only an admin may lift it")),
                ("reason", ledger.fields.ProseField(blank=True)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="PolicyProposal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("base", models.PositiveIntegerField(help_text="The number of the policy that it would replace")),
                ("text", ledger.fields.ProseField()),
                (
                    "vouchers",
                    ledger.fields.CanonicalField(
                        default=list, help_text="Those behind its author's sign-in: see `accounts.credentials`"
                    ),
                ),
                ("why", ledger.fields.ProseField()),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("handle", models.CharField(max_length=64)),
                ("sealed", models.TextField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="plan",
            name="plan_live",
        ),
        migrations.AddField(
            model_name="attempt",
            name="allowed_by",
            field=ledger.fields.CanonicalField(
                help_text="The names of those whose approval its allowance lent", null=True
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="lent",
            field=ledger.fields.CanonicalField(help_text="The requirements that its allowance met", null=True),
        ),
        migrations.AddField(
            model_name="constraint",
            name="lifted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="constraint",
            name="lifted_by",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="passkey",
            field=models.ForeignKey(
                db_index=False,
                help_text="If it was confirmed by then",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="accounts.passkey",
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="via",
            field=models.CharField(blank=True, default="", help_text="Blank if 0.1.0 stored it", max_length=7),
        ),
        migrations.AddField(
            model_name="decision",
            name="vouchers",
            field=ledger.fields.CanonicalField(default=list, help_text="Who else was behind the token or the sign-in"),
        ),
        migrations.AddField(
            model_name="gate",
            name="invited",
            field=ledger.fields.CanonicalField(
                default=list, help_text="The groups that its rules ask, who see it from any team"
            ),
        ),
        migrations.AddField(
            model_name="gate",
            name="outside",
            field=ledger.fields.CanonicalField(
                default=list, help_text="Why each allowance for its tool does not cover the call"
            ),
        ),
        migrations.AddField(
            model_name="plan",
            name="above",
            field=models.ManyToManyField(related_name="below", to="plans.plan"),
        ),
        migrations.AddField(
            model_name="plan",
            name="chain",
            field=ledger.fields.CanonicalField(
                default=list, help_text="The names of the agents above it, the root's first"
            ),
        ),
        migrations.AddField(
            model_name="plan",
            name="child_count",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="plan",
            name="has_secrets",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="plan",
            name="is_quiet",
            field=models.BooleanField(default=False, help_text="It is open, and has nothing to do until more is added"),
        ),
        migrations.AddField(
            model_name="plan",
            name="live_allowances",
            field=models.PositiveIntegerField(default=0, help_text="Asked for or granted, and not ended"),
        ),
        migrations.AddField(
            model_name="plan",
            name="parent",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="children", to="plans.plan"
            ),
        ),
        migrations.AddField(
            model_name="plan",
            name="parent_attempt",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="child", to="plans.attempt"
            ),
        ),
        migrations.AddField(
            model_name="plan",
            name="parent_step",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="children", to="plans.step"
            ),
        ),
        migrations.AddField(
            model_name="plan",
            name="paused_above",
            field=models.BooleanField(default=False, help_text="A plan above is paused, or holds its step"),
        ),
        migrations.AddField(
            model_name="plan",
            name="reference_room",
            field=models.BigIntegerField(default=10485760, help_text="What its references may still copy"),
        ),
        migrations.AddField(
            model_name="plan",
            name="revision",
            field=models.BigIntegerField(default=0, help_text="Another number after each write to any of its rows"),
        ),
        migrations.AddField(
            model_name="plan",
            name="root",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="plans.plan"
            ),
        ),
        migrations.AddField(
            model_name="policyversion",
            name="author",
            field=models.ForeignKey(
                help_text="None: the operator",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="policyversion",
            name="second",
            field=models.ForeignKey(
                help_text="The admin who agreed",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="policyversion",
            name="why",
            field=ledger.fields.ProseField(blank=True),
        ),
        migrations.AddField(
            model_name="step",
            name="context_policy",
            field=models.PositiveIntegerField(default=0, help_text="The policy under which its context was looked up"),
        ),
        migrations.AddField(
            model_name="step",
            name="delegate",
            field=models.CharField(blank=True, help_text="Who claims it in place of the plan's agent", max_length=128),
        ),
        migrations.AddField(
            model_name="step",
            name="is_asked_afresh",
            field=models.BooleanField(default=False, help_text="So no allowance covers it"),
        ),
        migrations.AddField(
            model_name="step",
            name="is_call",
            field=models.BooleanField(default=False, help_text="Its agent asked about it by itself: see `Call`"),
        ),
        migrations.AddField(
            model_name="step",
            name="lent",
            field=ledger.fields.CanonicalField(help_text="The requirements that its allowance meets", null=True),
        ),
        migrations.AddField(
            model_name="version",
            name="patch",
            field=ledger.fields.CanonicalField(help_text="What an addition or an edit does to its base", null=True),
        ),
        migrations.AlterField(
            model_name="gate",
            name="kind",
            field=models.CharField(
                choices=[
                    ("review", "Plan review"),
                    ("step", "Approval"),
                    ("checkpoint", "Checkpoint"),
                    ("question", "Question"),
                    ("in_doubt", "In doubt"),
                    ("acceptance", "Acceptance"),
                    ("allowance", "Allowance"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="step",
            name="due_at",
            field=models.DateTimeField(
                help_text="When to retry it, look at it again, or look its context up", null=True
            ),
        ),
        migrations.AlterField(
            model_name="version",
            name="document",
            field=ledger.fields.CanonicalField(
                help_text="None if it is stored as a patch. Read it through `graph_of`", null=True
            ),
        ),
        migrations.AlterField(
            model_name="version",
            name="last_states",
            field=ledger.fields.CanonicalField(
                help_text="Its steps' states when it was replaced, unless by an addition", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="plan",
            index=models.Index(
                condition=models.Q(("ended_at", None), ("is_quiet", False)), fields=["policy_version"], name="plan_live"
            ),
        ),
        migrations.AddIndex(
            model_name="plan",
            index=models.Index(
                condition=models.Q(("ended_at", None), ("is_quiet", False)), fields=["owner"], name="plan_live_by_owner"
            ),
        ),
        migrations.AddIndex(
            model_name="plan",
            index=models.Index(condition=models.Q(("child_count__gt", 0)), fields=["owner"], name="plan_delegating"),
        ),
        migrations.AddIndex(
            model_name="plan",
            index=models.Index(
                condition=models.Q(("live_allowances__gt", 0)), fields=["policy_version"], name="plan_allowing"
            ),
        ),
        migrations.AddField(
            model_name="allowance",
            name="gate",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT, related_name="allowance", to="plans.gate"
            ),
        ),
        migrations.AddField(
            model_name="allowance",
            name="plan",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="allowances", to="plans.plan"
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="allowance",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="attempts",
                to="plans.allowance",
            ),
        ),
        migrations.AddField(
            model_name="step",
            name="allowance",
            field=models.ForeignKey(
                db_index=False,
                help_text="In place of a gate",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="steps",
                to="plans.allowance",
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("allowance__isnull", False)), fields=["allowance"], name="attempt_allowed"
            ),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["plan", "due_at", "id"], name="step_due_in_plan"
            ),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(
                condition=models.Q(("allowance__isnull", False)), fields=["allowance", "state"], name="step_allowed"
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="alone_for",
            field=models.ForeignKey(
                db_index=False,
                help_text="Its agent, if it has no run",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="plan",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="calls", to="plans.plan"
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="step",
            field=models.OneToOneField(
                help_text="None until it is added, or once it is taken over",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="plans.step",
            ),
        ),
        migrations.AddField(
            model_name="halt",
            name="agent",
            field=models.ForeignKey(
                help_text="None: every agent",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="halts",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="halt",
            name="by",
            field=models.ForeignKey(
                help_text="None: the operator",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="policyproposal",
            name="author",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="secret",
            name="plan",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="secrets", to="plans.plan"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("awaited_until__isnull", False)), fields=["plan", "asked"], name="call_awaited"
            ),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(fields=("plan", "key"), name="one_call_per_id"),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(
                condition=models.Q(("alone_for__isnull", False)),
                fields=("alone_for", "key"),
                name="one_lone_call_per_id",
            ),
        ),
        migrations.AddConstraint(
            model_name="halt",
            constraint=models.UniqueConstraint(
                django.db.models.functions.comparison.Coalesce("agent", 0), name="one_halt_per_agent"
            ),
        ),
        migrations.AddConstraint(
            model_name="secret",
            constraint=models.UniqueConstraint(fields=("plan", "handle"), name="one_secret_per_handle"),
        ),
        migrations.RunPython(fill_in, migrations.RunPython.noop),
    ]
