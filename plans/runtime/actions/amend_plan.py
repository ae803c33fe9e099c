"""Amending a plan: dropping steps, changing values and adding stops, as a version that is then reviewed."""

from collections.abc import Callable

from django.core.exceptions import PermissionDenied
from django.db.models import Q

from accounts.models import Role, User
from ledger.english import english
from plans.core.base import formatting
from plans.core.base.problems import InvalidDocument
from plans.core.evaluation.amendment import Amended, Amendment, amended, new_values, refused_calls
from plans.core.plan.diff import compare
from plans.core.plan.patch import Proposal
from plans.errors import Conflict, Unusable
from plans.models import AmendmentDraft, Gate, Plan, Step, Version
from plans.queries import progress
from plans.queries.amendments import version_to_amend
from plans.queries.evaluation_input import PlanReader
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.authorize import authorize, require_open, require_preview
from plans.runtime.outcomes.versions import Candidate, prepare, store_version
from plans.runtime.state import feedback
from plans.runtime.state.gates import authors_of, close_gate, note_refusal
from plans.runtime.transaction import live_plan_transaction, plan_transaction
from plans.storage.graphs import diff_of, graph_of

NO_COMMENT = english("No reason was given.")


@retrying
def amend_review(gate: Gate, person: User, digest: str, amendment: Amendment, comment: str = "") -> Gate:
    """Amend the version that waits at this gate. Returns the review of the new one; a refusal changes nothing."""
    person.require(english("amend a plan"), Role.REVIEWER)
    if gate.kind != Gate.Kind.REVIEW:
        raise Unusable(
            "not_editable", english("`drop`, `step_args` and `stop_at` go with a plan's review. Send `args` here.")
        )
    with plan_transaction(gate.plan_id, person) as change:
        gate = change.get(Gate, gate.pk)
        change.plan.require_team(person, change.policy, english("amend it"))
        authorize(change, gate)
        require_preview(gate, digest)
        require_open(change, gate)
        return _store(change, _base(change, gate.version), amendment, comment)


@retrying
def amend_plan(plan: Plan, person: User, base_version: int, amendment: Amendment, comment: str = "") -> Gate:
    """The same for the version that is in review or, if none is, for the steps that have yet to start."""
    person.require(english("amend a plan"), Role.REVIEWER)
    with live_plan_transaction(plan, person, english("amend it")) as change:
        base = _base(change, base_version)
        _require_authority(change, base)
        return _store(change, base, amendment, comment)


@retrying
def save_draft(plan: Plan, person: User, base_version: int, edit: Callable[[Amendment], Amendment]) -> None:
    """Apply `edit` to the person's draft. Whether the result is a valid version is for `preview_amendment` to say."""
    person.require(english("amend a plan"), Role.REVIEWER)
    with live_plan_transaction(plan, person, english("amend it")) as change:
        base = _base(change, base_version)
        _require_authority(change, base)
        graph, draft = graph_of(base.pk), edit(draft_of(plan, person)[0])
        values = {
            id: {each["name"]: each["after"] for each in new_values(change.policy, graph, id, args, change.vault)}
            for id, args in draft.step_args.items()
            if id in graph.nodes
        }
        draft = draft.model_copy(update={"step_args": {id: args for id, args in values.items() if args}})
        change.save_secrets()
        fields = {"base": base.number, "changes": draft.as_json()}
        AmendmentDraft.objects.update_or_create(plan=plan, author=person, defaults=fields)


def draft_of(plan: Plan, person: User) -> tuple[Amendment, int | None]:
    """The person's draft, and the version on which they last changed it."""
    draft = plan.amendment_drafts.filter(author=person).first()
    return (Amendment.parse(draft.changes), draft.base) if draft else (Amendment(), None)


def preview_amendment(reader: PlanReader, base: Version, changed: Amended) -> Candidate:
    """The version that an amendment would make. Raises as making it would."""
    return _prepare(reader, base, changed, NO_COMMENT)[0]


def fixed_steps(plan: Plan, base: Version) -> set[str]:
    """The steps of the version that no amendment may touch: they have started, or their agent asked for them singly."""
    unstarted = Q(state__in=Step.UNSTARTED, attempts=0, is_call=False)
    started = set(plan.steps.current().exclude(unstarted).values_list("step_id", flat=True))
    return started if base.pk == plan.active_id else started.intersection(diff_of(base)["kept"])


def _base(change: Change, number: int) -> Version:
    if (base := version_to_amend(change.plan)) is None:
        if change.plan.is_run:
            raise Unusable("not_editable", english("A run has no steps ahead to amend. Edit a call at its gate."))
        raise Conflict("stale_version", english("No version is active or in review. Propose a new one."))
    if number == base.number:
        return base
    if number == change.plan.version:
        raise Conflict(
            "version_in_review",
            english("Version {number} is in review. Amend that, or decide on it first.").format(number=base.number),
        )
    raise Conflict(
        "stale_version",
        english("Version {number} cannot be amended. The plan is at version {current}.").format(
            number=number, current=base.number
        ),
    )


def _require_authority(change: Change, base: Version) -> None:
    """Only someone who could approve the version may amend it."""
    assert change.actor
    if base.state == Version.State.IN_REVIEW:
        authorize(change, gate := _review(change))
        require_open(change, gate)
        return
    if change.policy.self_approval == "deny" and change.actor.pk in authors_of(change, base.writer_id, None):
        raise PermissionDenied(
            english("You submitted or wrote this plan, or it acts for you, so someone else must amend it.")
        )


def _store(change: Change, base: Version, amendment: Amendment, comment: str) -> Gate:
    assert change.actor
    why = change.vault.conceal_text(comment.strip()) or NO_COMMENT
    try:
        changed = amended(change.policy, graph_of(base.pk), amendment, change.vault)
    except InvalidDocument as error:
        if error.problems[0].code == "not_editable":  # as for a call
            raise Unusable("not_editable", str(error)) from None
        raise
    candidate, proposal = _prepare(change, base, changed, why)
    if base.state == Version.State.IN_REVIEW:
        change.update(gate := _review(change), edited=True)
        close_gate(
            change,
            gate,
            Gate.State.VOID,
            english("{actor} amended the plan: {why}").format(actor=change.actor.name, why=why),
            asked=True,
        )
    for step in change.steps([*amendment.drop, *amendment.step_args]).values():
        if step.state in Step.UNCLAIMED:  # which is to edit or revoke its call
            note_refusal(change, step.preview)
    for call in refused_calls(change.policy, graph_of(base.pk), changed.changes):  # also those not yet bound
        note_refusal(change, call)
    version = store_version(change, candidate, proposal)
    feedback.add_amendment(change, version.number, changed.changes, why)
    change.plan.has_amendments = True
    change.plan.amendment_drafts.filter(author=change.actor.pk).delete()
    return _review(change)


def _prepare(reader: Change | PlanReader, base: Version, changed: Amended, why: str) -> tuple[Candidate, Proposal]:
    if not changed.patch:
        raise Unusable("empty_edit", english("The amendment changes nothing."))
    plan, asked = reader.plan, base.resolves if base.state == Version.State.IN_REVIEW else ()
    resolves = [trigger.pk for trigger in progress.open_triggers(plan) if trigger.pk in asked]
    proposal = Proposal.parse({"base_version": base.number, "why": why, "resolves": resolves, "patch": changed.patch})
    candidate = prepare(reader, proposal, Version.Kind.AMENDMENT)
    fixed = fixed_steps(plan, base)
    if started := fixed and [id for id in compare(graph_of(base.pk), candidate.graph).dropped if id in fixed]:
        message = english("Only steps that have yet to start can be amended. This would alter {names!s}.").format(
            names=formatting.series(started)
        )
        raise Conflict("already_claimed", message)
    return candidate._replace(amendment=changed.changes), proposal


def _review(change: Change) -> Gate:
    (gate,) = change.rows(change.plan.gates.open().filter(kind=Gate.Kind.REVIEW))
    return gate
