"""Comments on lines of a text under review. The decision on the text carries them to its agent."""

from collections.abc import Sequence
from typing import Any

from accounts.models import Role, User
from ledger.english import english
from plans.core.base import formatting
from plans.errors import Unusable
from plans.models import Comment, Gate
from plans.queries import revisions
from plans.queries.comments import MAX_LENGTH, MOST_COMMENTS, Draft, quoted_comment, unsent_comments
from plans.runtime.base.change import Change

LONGEST_QUOTE = 2000


def store_drafts(change: Change, gate: Gate, drafts: Sequence[Draft]) -> list[Comment]:
    if not drafts:
        return []
    assert change.actor
    change.get(User, change.actor.pk).require(english("comment"), Role.REVIEWER)  # as they are now, under the lock
    texts = revisions.texts_of(gate, change.policy)
    comments = [_comment(change, gate, texts, draft) for draft in drafts]
    if gate.comments.count() + len(comments) > MOST_COMMENTS:
        raise Unusable("bad_comment", english("A gate takes up to {most} comments.").format(most=MOST_COMMENTS))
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
    chosen = [each for each in unsent_comments(gate) if of_all or each.author == change.actor]
    return "\n\n".join(filter(None, [words, *map(quoted_comment, chosen)]))


def _comment(change: Change, gate: Gate, texts: dict[str, str], draft: Draft) -> Comment:
    if not texts:
        raise Unusable("bad_comment", english("This gate has no argument in Markdown to comment on."))
    name = draft.argument or (next(iter(texts)) if len(texts) == 1 else None)
    if name not in texts:
        raise Unusable(
            "bad_comment",
            english("Name the `argument`: {names!s}.").format(names=formatting.series(list(texts), joiner="or")),
        )
    lines, first, last = (
        texts[name].split("\n"),
        draft.first_line,
        draft.first_line if draft.last_line is None else draft.last_line,
    )
    if not 1 <= first <= last <= len(lines):
        raise Unusable(
            "bad_comment",
            english("Give a first and a last line from 1 to {count:,}, in that order.").format(count=len(lines)),
        )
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


def checked_text(text: str) -> str:
    if not 0 < len(text := text.strip()) <= MAX_LENGTH:
        raise Unusable("bad_comment", english("A comment is 1 to {most:,} characters long.").format(most=MAX_LENGTH))
    return text
