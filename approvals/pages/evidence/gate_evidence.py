"""The evidence at one gate. Someone whom a rule has asked to the gate alone gets none of its plan's."""

from itertools import islice
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.functional import cached_property

from approvals.pages.evidence.appearances import Appearance, appearances_at
from approvals.pages.gate.arguments import Difference
from approvals.pages.viewer import Viewer
from ledger.canonical import canonical
from plans.core.base.values import key_of, leaves
from plans.core.evaluation.binding import by_value
from plans.core.evaluation.call_summary import call_in_words
from plans.core.evaluation.subjects import subjects_of
from plans.models import Attempt, Gate, Message, Subject

MOST_SAID, MOST_RELATED, MOST_VALUES = 3, 8, 8


class Lookup(NamedTuple):
    name: str
    value: Any
    read_from: str | None  # the step whose result it is, if Plangate did not call the tool itself


class Related(NamedTuple):
    about: list[Any]
    calls: list[tuple[Attempt, str, list[tuple[str, Any]]]]  # each with its summary, and the values that it leaves out
    more: int


class GateEvidence:
    def __init__(self, gate: Gate, viewer: Viewer, *, sees_plan: bool) -> None:
        self._gate, self._viewer, self._sees_plan = gate, viewer, sees_plan
        self._is_call = gate.kind in Gate.WITH_A_CALL

    @cached_property
    def messages(self) -> QuerySet[Message]:
        """As the conversation stood when the gate closed."""
        gate = self._gate
        if not (self._sees_plan and gate.plan.message_count):
            return gate.plan.messages.none()
        return gate.plan.messages.filter(created_at__lte=gate.closed_at) if gate.closed_at else gate.plan.messages.all()

    @cached_property
    def last_said(self) -> list[Message]:
        """The user's last messages, with the assistant's words to which the very last one answers."""
        newest = self.messages.order_by("-number")
        said = list(newest.exclude(role=Message.Role.ASSISTANT)[:MOST_SAID])
        answered = newest.filter(number=said[0].number - 1, role=Message.Role.ASSISTANT) if said else newest[:1]
        return sorted([*said, *answered], key=lambda message: message.number)

    @cached_property
    def first_said(self) -> str:
        return self.messages.exclude(role=Message.Role.ASSISTANT).values_list("text", flat=True).first() or ""

    @cached_property
    def appearances(self) -> dict[str, list[Appearance]]:
        if not (self._is_call and self._sees_plan):
            return {}
        return appearances_at(self._gate, self._viewer.policy.tool(self._gate.preview["tool"]))

    @cached_property
    def lookups(self) -> list[Lookup]:
        preview = self._gate.preview if self._is_call else {}
        read_from = preview.get("read_from", {})
        return [Lookup(name, value, read_from.get(name)) for name, value in preview.get("context", {}).items()]

    @cached_property
    def changes(self) -> list[Difference]:
        """The arguments that differ from a lookup's field of the same name."""
        records = [each.value for each in self.lookups if isinstance(each.value, dict)]
        return [
            Difference(name, [record[name]], [value])
            for record in records
            for name, value in self._gate.preview["args"].items()
            if name in record and not _keeps(record[name], value)
        ]

    @cached_property
    def related(self) -> Related | None:
        """The other calls with effects that were about the same thing, the newest first."""
        gate, policy = self._gate, self._viewer.policy
        about = subjects_of(policy.tool(gate.preview["tool"]), gate.preview) if self._is_call else {}
        if not about:
            return None
        same = Subject.objects.filter(key__in=about)
        made = Attempt.objects.visible_to(self._viewer.person).filter(pk__in=same.values("attempt"))
        made = made.filter(outcome__in=Attempt.COUNTED).exclude(plan=gate.plan_id, digest=gate.digest)
        made = made.filter(started_at__lte=gate.closed_at) if gate.closed_at else made
        if not (newest := list(made.select_related("plan", "agent").order_by("-pk")[: MOST_RELATED + 1])):
            return None
        shared = set(same.filter(attempt__in=newest).values_list("key", flat=True))
        summaries = ((each, call_in_words(policy, each.preview)) for each in newest[:MOST_RELATED])
        calls = [(each, words, _left_out(each.preview["args"], words)) for each, words in summaries]
        more = made.count() - MOST_RELATED if len(newest) > MOST_RELATED else 0
        return Related([value for key, value in about.items() if key in shared], calls, more)

    @property
    def fingerprint(self) -> list[Any]:
        calls = self.related.calls if self.related else []
        return [self._gate.plan.message_count, [[each.pk, each.state, each.outcome] for each, *_ in calls]]


def _left_out(args: dict[str, Any], summary: str) -> list[tuple[str, Any]]:
    """The first short values that are not in the summary, numbers before text."""
    found = [(pointer[1:], value) for pointer, value in islice(leaves(args), 100) if key_of(value) is not None]
    short = [(name, value) for name, value in found if len(str(value)) <= 40 and str(value) not in summary]
    return sorted(short, key=lambda each: isinstance(each[1], str))[:MOST_VALUES]


def _keeps(old: Any, new: Any) -> bool:
    """Whether the new value says nothing else. A call often names only some of a record's fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(name in old and _keeps(old[name], value) for name, value in new.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_keeps, old, new))
    return canonical(by_value(old)) == canonical(by_value(new))
