"""Review comments, which reach the agent as feedback or with a decision."""

from collections.abc import Sequence

from accounts.models import Role, User
from ledger.english import english
from plans.errors import Conflict, Unusable
from plans.models import Comment, Gate, Version
from plans.queries.comments import Draft, Remark
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.authorize import authorize
from plans.runtime.outcomes.line_comments import checked_text, store_drafts
from plans.runtime.state import feedback
from plans.runtime.transaction import plan_transaction
from plans.storage.graphs import graph_of


@retrying
def add_comment(version: Version, person: User, text: str, step_id: str | None = None) -> Remark:
    person.require(english("comment"), Role.REVIEWER)
    text = checked_text(text)
    specs = graph_of(version.pk).specs
    if step_id and step_id not in specs:
        raise Unusable(
            "unknown_reference",
            english("Version {number} has no step '{step_id}'.").format(number=version.number, step_id=step_id),
        )
    with plan_transaction(version.plan_id, person) as change:
        change.plan.require_team(person, change.policy, english("comment on it"))
        if change.plan.purged_at:
            raise Conflict("plan_purged", english("The plan has been purged."))
        Comment.objects.create(version=version, step_id=step_id or "", author=person, text=text, created_at=change.now)
        change.record("comment.added", asked=True, version=version.number, step_id=step_id or None, text=text)
        feedback.add_comment(change, version.number, specs[step_id] if step_id else None, text)
    return Remark(version.number, step_id or None, person.name, text, change.now)


@retrying
def comment_on(gate: Gate, person: User, drafts: Sequence[Draft]) -> list[Comment]:
    person.require(english("comment"), Role.REVIEWER)
    with plan_transaction(gate.plan_id, person) as change:
        if change.plan.purged_at or not (held := change.get(Gate, gate.pk)).is_open:
            raise Conflict("gate_closed", english("This gate has closed, so the agent would never hear the comment."))
        if not change.plan.is_steered_by(person, change.policy):
            authorize(change, held)  # whoever is asked to decide may also comment
        return store_drafts(change, held, drafts)
