"""What reviewers have said about a plan."""

from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from django.db.models import QuerySet

from plans.models import Comment, Decision, Gate, Plan
from plans.queries import revisions


class Remark(NamedTuple):
    """A comment, or the words that came with a decision on a version."""

    version: int
    step_id: str | None
    author: str
    text: str
    at: datetime
    decision: str | None = None


def remarks(plan: Plan) -> list[Remark]:
    """All that reviewers have said about the plan's versions, oldest first."""
    comments = Comment.objects.filter(version__plan=plan, gate=None)
    decisions = Decision.objects.filter(gate__plan=plan, gate__kind=Gate.Kind.REVIEW).exclude(comment="")
    written = comments.values_list("version__number", "step_id", "author__name", "text", "created_at")
    decided = decisions.values_list("gate__version", "person__name", "comment", "decided_at", "decision")
    found = [Remark(number, step_id or None, author, text, at) for number, step_id, author, text, at in written]
    found += [Remark(number, None, author, text, at, decision) for number, author, text, at, decision in decided]
    return sorted(found, key=lambda remark: remark.at)


_UNDECIDED = (Gate.State.VOID, Gate.State.EXPIRED)


def own_words(decision: Decision, gate: Gate) -> str:
    """For a page that shows the gate's comments beside their passages."""
    words = decision.comment
    for comment in gate.comments.select_related("author"):
        words = words.replace(quoted_comment(comment), "")
    return words.strip()


def unsent_comments(gate: Gate) -> QuerySet[Comment]:
    """A gate that was edited or withdrawn had no decision to carry its comments."""
    undecided = takewhile(lambda other: other.state in _UNDECIDED, revisions.earlier_gates(gate))
    comments = Comment.objects.filter(gate__in=[gate, *undecided]).select_related("author")
    return comments.order_by("gate", "argument", "first_line", "pk")


def quoted_comment(comment: Comment) -> str:
    passage = "".join(f"> {line}\n" for line in comment.passage.split("\n"))
    return f"On {comment.place} of the {comment.argument}:\n{passage}{comment.author.name}: {comment.text}"


MOST_COMMENTS = 200


class Draft(NamedTuple):
    """Lines count from 1. With no `argument`, it is about the call's only text."""

    text: str
    first_line: int
    last_line: int | None = None
    argument: str | None = None


MAX_LENGTH = 10_000
