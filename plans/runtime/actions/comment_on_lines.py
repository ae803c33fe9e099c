"""Comments on passages of a text under review. The decision on the text carries them to its agent."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from django.db.models import QuerySet

from accounts.models import Role, User
from approvals.models import Comment
from plans.core.base import formatting
from plans.errors import Conflict, Unusable
from plans.models import Decision, Gate
from plans.queries import revisions
from plans.queries.authority import authorize
from plans.runtime.actions.comment import checked_text
from plans.runtime.base.change import Change
from plans.runtime.base.retry import in_turns
from plans.runtime.transaction import changing

MOST_COMMENTS = 200
LONGEST_QUOTE = 2000

_UNDECIDED = (Gate.State.VOID, Gate.State.EXPIRED)


class Draft(NamedTuple):
    """Lines count from 1. With no `argument`, it is about the call's only text."""

    text: str
    first_line: int
    last_line: int | None = None
    argument: str | None = None


@in_turns
def comment_on(gate: Gate, person: User, drafts: Sequence[Draft]) -> list[Comment]:
    person.require("comment", Role.REVIEWER)
    with changing(gate.plan_id, person) as change:
        if change.plan.purged_at or not (held := change.get(Gate, gate.pk)).is_open:
            raise Conflict("gate_closed", "This gate has closed, so the agent would never hear the comment.")
        if not change.plan.is_steered_by(person, change.policy):
            authorize(change, held)  # whoever is asked to decide may also comment
        return store(change, held, drafts)


def store(change: Change, gate: Gate, drafts: Sequence[Draft]) -> list[Comment]:
    if not drafts:
        return []
    assert change.actor
    change.get(User, change.actor.pk).require("comment", Role.REVIEWER)  # as they are now, under the lock
    texts = revisions.texts_of(gate, change.policy)
    comments = [_comment(change, gate, texts, draft) for draft in drafts]
    if gate.comments.count() + len(comments) > MOST_COMMENTS:
        raise Unusable("bad_comment", f"A gate takes up to {MOST_COMMENTS} comments.")
    for each in comments:
        each.save()
        lines = [each.first_line, each.last_line]
        about: dict[str, Any] = {"argument": each.argument, "lines": lines, "passage": each.passage}
        change.record(
            "comment.added", gate.step, asked=True, step_id=each.step_id, text=each.text, gate=gate.pk, **about
        )
    return comments


def with_comments(change: Change, gate: Gate, words: str, *, of_all: bool) -> str:
    """A decision's words, followed by the comments that go with it: everyone's, or only the decider's own."""
    if not revisions.texts_of(gate, change.policy):
        return words
    chosen = [each for each in _unsent(gate) if of_all or each.author == change.actor]
    return "\n\n".join(filter(None, [words, *map(_quoted, chosen)]))


def own_words(decision: Decision, gate: Gate) -> str:
    """For a page that shows the gate's comments beside their passages."""
    words = decision.comment
    for comment in gate.comments.select_related("author"):
        words = words.replace(_quoted(comment), "")
    return words.strip()


def _unsent(gate: Gate) -> QuerySet[Comment]:
    """A gate that was edited or withdrawn had no decision to carry its comments."""
    undecided = takewhile(lambda other: other.state in _UNDECIDED, revisions.earlier_gates(gate))
    comments = Comment.objects.filter(gate__in=[gate, *undecided]).select_related("author")
    return comments.order_by("gate", "argument", "first_line", "pk")


def _comment(change: Change, gate: Gate, texts: dict[str, str], draft: Draft) -> Comment:
    if not texts:
        raise Unusable("bad_comment", "This gate has no argument in Markdown to comment on.")
    name = draft.argument or (next(iter(texts)) if len(texts) == 1 else None)
    if name not in texts:
        raise Unusable("bad_comment", f"Name the `argument`: {formatting.series(list(texts), joiner='or')}.")
    lines, first, last = (
        texts[name].split("\n"),
        draft.first_line,
        draft.first_line if draft.last_line is None else draft.last_line,
    )
    if not 1 <= first <= last <= len(lines):
        raise Unusable("bad_comment", f"Give a first and a last line from 1 to {len(lines):,}, in that order.")
    passage = "\n".join(lines[first - 1 : last])
    assert change.actor
    assert gate.step
    assert change.plan.active_id
    return Comment(
        version_id=change.plan.active_id,
        step_id=gate.step.step_id,
        gate=gate,
        argument=name,
        first_line=first,
        last_line=last,
        passage=passage if len(passage) <= LONGEST_QUOTE else f"{passage[:LONGEST_QUOTE]}…",
        author=change.actor,
        text=checked_text(draft.text),
        created_at=change.now,
    )


def _quoted(comment: Comment) -> str:
    passage = "".join(f"> {line}\n" for line in comment.passage.split("\n"))
    return f"On {comment.place} of the {comment.argument}:\n{passage}{comment.author.name}: {comment.text}"
