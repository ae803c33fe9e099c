import json
import re

import django.db.models.deletion
import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models

import ledger.fields
from plans.core.evaluation.subjects import by_ids
from plans.storage.call_fingerprint import call_fingerprint


def store_kinds(apps, _schema_editor):
    Plan, Call, Version = (apps.get_model("plans", name) for name in ("Plan", "Call", "Version"))
    # The guard of 0.1.0 added each call to an open plan, as a step that depends on no other.
    for plan_pk in list(Version.objects.filter(kind="addition").values_list("plan", flat=True).distinct()):
        if not Call.objects.filter(plan=plan_pk).exists() and not _has_dependencies(
            Version.objects.filter(plan=plan_pk)
        ):
            Plan.objects.filter(pk=plan_pk).update(kind="run")
    Plan.objects.filter(pk__in=Call.objects.values("plan")).update(kind="run")
    Plan.objects.filter(pk__in=Call.objects.filter(alone_for__isnull=False).values("plan")).update(kind="call")


def _has_dependencies(versions):
    for document, patch in versions.values_list("document", "patch"):
        steps = [*(document or {}).get("steps", ()), *(change["step"] for change in patch or () if "step" in change)]
        if any(
            step.get("depends_on") or (not step.get("literal_args") and "${steps." in str(step.get("args")))
            for step in steps
        ):
            return True
    return False


def store_outcomes(apps, _schema_editor):
    """What was only in a gate's note, or in the ledger."""
    Plan, Gate, Decision = (apps.get_model("plans", name) for name in ("Plan", "Gate", "Decision"))
    void = Gate.objects.filter(state="void").exclude(kind="allowance")
    void.filter(note__startswith="Revoked by ").update(revoked=True)
    Plan.objects.filter(gates__revoked=True, rejections=0).update(rejections=1)
    for pk, note in list(void.filter(note__endswith=" covers this call.").values_list("pk", "note")):
        if found := re.fullmatch(r"Allowance (\d+) covers this call\.", note):
            Gate.objects.filter(pk=pk).update(replaced_by=Gate.objects.filter(pk=found[1]).only("pk").first())
    shared = (
        Gate.objects.filter(kind="step", state="approved").annotate(count=models.Count("decisions")).filter(count__gt=1)
    )
    counts = (
        apps.get_model("ledger", "Event").objects.filter(type__in=["gate.approved", "gate.changed"]).order_by("seq")
    )
    for pk, stream in list(shared.values_list("pk", "plan__plan_id")):
        texts = counts.filter(stream__name=stream, stored__text__contains=f'"gate":{pk},').values_list(
            "stored__text", flat=True
        )
        if approvers := json.loads(texts.last() or "{}").get("approvers"):
            Decision.objects.filter(gate=pk).exclude(person__name__in=list(approvers)).update(lapsed=True)


def store_subjects(apps, schema_editor):
    Attempt, Subject = (apps.get_model("plans", name) for name in ("Attempt", "Subject"))
    for pk, preview in Attempt.objects.filter(has_effects=True).values_list("pk", "preview").iterator():
        Subject.objects.bulk_create(Subject(key=key, attempt_id=pk) for key in by_ids(preview["args"]))
    # PostgreSQL adds no index to a table whose constraints are still to be checked.
    schema_editor.connection.check_constraints(table_names=[Subject._meta.db_table])


def store_refused_calls(apps, _schema_editor):
    Gate, RefusedCall = (apps.get_model("plans", name) for name in ("Gate", "RefusedCall"))
    refused = Gate.objects.filter(
        models.Q(state="rejected") | models.Q(edited=True) | models.Q(revoked=True), kind="step"
    )
    RefusedCall.objects.bulk_create(
        RefusedCall(agent_id=agent, fingerprint=call_fingerprint(preview))
        for agent, preview in refused.values_list("plan__owner", "preview").iterator()
    )


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_since_0_2_0"),
        ("approvals", "0002_since_0_1_0"),
        ("ledger", "0001_initial"),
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
        migrations.RenameField("plan", "reference_room", "reference_budget"),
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
        migrations.AddField(
            "plan",
            "kind",
            models.CharField(
                choices=[("plan", "Plan"), ("run", "Run"), ("call", "Call")], default="plan", max_length=4
            ),
        ),
        migrations.RemoveConstraint(
            model_name="halt",
            name="one_halt_per_agent",
        ),
        migrations.AddField(
            model_name="attempt",
            name="token",
            field=models.ForeignKey(
                db_index=False,
                help_text="That claimed it, if it delegates",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="accounts.token",
            ),
        ),
        migrations.AddField(
            model_name="halt",
            name="lead",
            field=models.ForeignKey(
                help_text="Only the trees that this agent starts. None: all",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="trigger",
            name="withdrawn_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddConstraint(
            model_name="halt",
            constraint=models.UniqueConstraint(
                django.db.models.functions.comparison.Coalesce("agent", 0),
                django.db.models.functions.comparison.Coalesce("lead", 0),
                name="one_halt_per_scope",
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="lapsed",
            field=models.BooleanField(default=False, help_text="It did not count when its gate was last counted"),
        ),
        migrations.AddField(
            model_name="gate",
            name="replaced_by",
            field=models.ForeignKey(
                db_index=False,
                help_text="An allowance that made it void",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="plans.gate",
            ),
        ),
        migrations.AddField(
            model_name="gate",
            name="revoked",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="trigger",
            name="reason",
            field=models.CharField(
                choices=[
                    ("step_failed", "Step failed"),
                    ("contract_failed", "Contract failed"),
                    ("stale_input", "Stale input"),
                    ("tool_unavailable", "Tool unavailable"),
                    ("assumption_falsified", "Assumption falsified"),
                    ("new_information", "New information"),
                    ("budget_exhausted", "Budget exhausted"),
                    ("constraint_changed", "Constraint changed"),
                    ("goal_changed", "Goal changed"),
                    ("authorization_revoked", "Authorization revoked"),
                    ("rejected", "Earlier rejection"),
                ],
                max_length=24,
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="line_cover",
            field=ledger.fields.CanonicalField(
                help_text="Each command's allowance, if no one covered its whole line", null=True
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="made_unasked",
            field=models.CharField(
                blank=True,
                choices=[
                    ("permitted", "The policy would have let it through"),
                    ("unapproved", "Made without approval"),
                ],
                default="",
                help_text="If it was made with no claim",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="plan",
            name="project",
            field=ledger.fields.CanonicalField(
                help_text="A conversation's first folder. Empty if that cannot be a project", null=True
            ),
        ),
        migrations.AddField(
            model_name="step",
            name="line_cover",
            field=ledger.fields.CanonicalField(
                help_text="Each command's allowance, if no one covers its whole line", null=True
            ),
        ),
        migrations.AddField(
            model_name="step",
            name="workspace",
            field=ledger.fields.CanonicalField(
                help_text="Where its agent said that it would make that call", null=True
            ),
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
                    ("unapproved", "Made without approval"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="message_count",
            field=models.PositiveIntegerField(default=0, help_text="How many messages its plan had by then"),
        ),
        migrations.AddField(
            model_name="plan",
            name="message_count",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="plan",
            name="on_behalf_of",
            field=ledger.fields.ProseField(blank=True, default="", help_text="The person for whom its agent acts"),
        ),
        migrations.AddField(
            model_name="plan",
            name="users_at_address",
            field=ledger.fields.CanonicalField(
                default=list, help_text="Those who had that as their e-mail address then"
            ),
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(help_text="Its place in the conversation, from 1")),
                ("key", models.CharField(help_text="The hash of its id, which may be any text", max_length=64)),
                ("message_id", ledger.fields.ProseField()),
                (
                    "role",
                    models.CharField(
                        choices=[("user", "User"), ("assistant", "Assistant"), ("other", "Prompt")], max_length=9
                    ),
                ),
                ("text", ledger.fields.ProseField(blank=True)),
                ("version", models.PositiveIntegerField(help_text="The plan's active version before it, or 0")),
                ("created_at", models.DateTimeField()),
                (
                    "plan",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="messages",
                        to="plans.plan",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
                "constraints": [
                    models.UniqueConstraint(fields=("plan", "key"), name="one_message_per_id"),
                    models.UniqueConstraint(fields=("plan", "number"), name="one_message_per_number"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Subject",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(help_text="A hash of the value", max_length=24)),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="subjects", to="plans.attempt"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["key", "attempt"], name="subject_by_key")],
            },
        ),
        migrations.AddField(
            model_name="call",
            name="is_asked_once",
            field=models.BooleanField(default=False, help_text="Its asker never comes back with this id"),
        ),
        migrations.AddField(
            model_name="plan",
            name="has_feedback",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="Feedback",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("comment", "Comment"),
                            ("constraint", "Constraint"),
                            ("refusal", "Refusal"),
                            ("cancel", "Cancel"),
                        ],
                        max_length=10,
                    ),
                ),
                ("step_id", models.CharField(blank=True, max_length=128)),
                ("text", ledger.fields.ProseField()),
                (
                    "told_in",
                    models.CharField(blank=True, help_text="The answer that carried it to the agent", max_length=64),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="feedback", to="plans.plan"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="RefusedCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("fingerprint", models.CharField(max_length=64)),
            ],
        ),
        migrations.AddField(
            model_name="allowance",
            name="origin",
            field=models.ForeignKey(
                help_text="Where a standing one began",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="plans.plan",
            ),
        ),
        migrations.AddField(
            model_name="allowance",
            name="used_at",
            field=models.DateTimeField(help_text="When a call last drew on it", null=True),
        ),
        migrations.AlterField(
            model_name="allowance",
            name="ending",
            field=models.CharField(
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
                    ("renewed", "Renewed"),
                ],
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="plan",
            name="kind",
            field=models.CharField(
                choices=[("plan", "Plan"), ("run", "Run"), ("call", "Call"), ("holder", "Holder")],
                default="plan",
                max_length=6,
            ),
        ),
        migrations.AddIndex(
            model_name="plan",
            index=models.Index(
                condition=models.Q(("ended_at", None), ("kind", "holder")), fields=["owner"], name="plan_holding"
            ),
        ),
        migrations.AddField(
            model_name="refusedcall",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddIndex(
            model_name="refusedcall",
            index=models.Index(fields=["fingerprint", "agent"], name="refused_call"),
        ),
        migrations.AddField(
            model_name="plan",
            name="has_amendments",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="version",
            name="amendment",
            field=ledger.fields.CanonicalField(
                help_text="What it changed, as `core.evaluation.amendment.Changes`", null=True
            ),
        ),
        migrations.AlterField(
            model_name="feedback",
            name="kind",
            field=models.CharField(
                choices=[
                    ("comment", "Comment"),
                    ("amendment", "Amendment"),
                    ("constraint", "Constraint"),
                    ("refusal", "Refusal"),
                    ("cancel", "Cancel"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="version",
            name="kind",
            field=models.CharField(
                choices=[("plan", "Plan"), ("addition", "Addition"), ("edit", "Edit"), ("amendment", "Amendment")],
                default="plan",
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="AmendmentDraft",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("base", models.PositiveIntegerField(help_text="The version that they last changed it on")),
                ("changes", ledger.fields.CanonicalField(help_text="An `Amendment`")),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="amendment_drafts",
                        to="plans.plan",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("plan", "author"), name="one_draft_per_person")],
            },
        ),
        migrations.AddField(
            model_name="policyversion",
            name="value_set",
            field=models.CharField(
                blank=True, default="", help_text="If it changes only this named value", max_length=64
            ),
        ),
        migrations.CreateModel(
            name="SpotCheck",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("fine", "Fine"), ("should_have_asked", "Should have asked")],
                        default="open",
                        max_length=17,
                    ),
                ),
                ("comment", ledger.fields.ProseField(blank=True, default="")),
                ("decided_at", models.DateTimeField(null=True)),
                (
                    "attempt",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="spot_check", to="plans.attempt"
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="spot_checks", to="plans.plan"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(condition=models.Q(("state", "open")), fields=["id"], name="spot_check_open")],
            },
        ),
        migrations.CreateModel(
            name="ToolHint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", ledger.fields.ProseField()),
                ("description", ledger.fields.ProseField(blank=True)),
                ("args_schema", ledger.fields.CanonicalField(default=dict)),
                ("annotations", ledger.fields.CanonicalField(default=dict)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("agent", "name"), name="one_hint_per_tool")],
            },
        ),
        migrations.RunPython(store_kinds, migrations.RunPython.noop),
        migrations.RunPython(store_outcomes, migrations.RunPython.noop),
        migrations.RunPython(store_subjects, migrations.RunPython.noop),
        migrations.RunPython(store_refused_calls, migrations.RunPython.noop),
    ]
