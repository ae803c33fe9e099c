"""Review comments, which the agent can read."""

from datetime import datetime
from typing import NamedTuple

from accounts.models import Role, User
from approvals.models import Comment
from plans.errors import Conflict, Unusable
from plans.models import Decision, Gate, Plan, Version
from plans.runtime.base.retry import in_turns
from plans.runtime.transaction import changing
from plans.storage.graphs import graph_of

MAX_LENGTH = 10_000


class Remark(NamedTuple):
    """A comment, or the words that came with a decision on a version."""

    version: int
    step_id: str | None
    author: str
    text: str
    at: datetime
    decision: str | None = None


@in_turns
def add_comment(version: Version, person: User, text: str, step_id: str | None = None) -> Remark:
    person.require("comment", Role.REVIEWER)
    text = checked_text(text)
    if step_id and step_id not in graph_of(version.pk).nodes:
        raise Unusable("unknown_reference", f"Version {version.number} has no step '{step_id}'.")
    with changing(version.plan_id, person) as change:
        change.plan.require_team(person, change.policy, "comment on it")
        if change.plan.purged_at:
            raise Conflict("plan_purged", "The plan has been purged.")
        Comment.objects.create(version=version, step_id=step_id or "", author=person, text=text, created_at=change.now)
        change.record("comment.added", asked=True, version=version.number, step_id=step_id or None, text=text)
    return Remark(version.number, step_id or None, person.name, text, change.now)


def checked_text(text: str) -> str:
    if not 0 < len(text := text.strip()) <= MAX_LENGTH:
        raise Unusable("bad_comment", f"A comment is 1 to {MAX_LENGTH:,} characters long.")
    return text


def remarks(plan: Plan) -> list[Remark]:
    """All that reviewers have said about the plan's versions, oldest first."""
    comments = Comment.objects.filter(version__plan=plan, gate=None)
    decisions = Decision.objects.filter(gate__plan=plan, gate__kind=Gate.Kind.REVIEW).exclude(comment="")
    written = comments.values_list("version__number", "step_id", "author__name", "text", "created_at")
    decided = decisions.values_list("gate__version", "person__name", "comment", "decided_at", "decision")
    found = [Remark(number, step_id or None, author, text, at) for number, step_id, author, text, at in written]
    found += [Remark(number, None, author, text, at, decision) for number, author, text, at, decision in decided]
    return sorted(found, key=lambda remark: remark.at)
