"""A trial: what a policy would do otherwise than the one in force, when both judge the same calls."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from accounts.models import User
from ledger.append import rfc3339
from ledger.canonical import digest
from ledger.english import english
from plans.core.analysis import verdict_diff
from plans.core.analysis.policy_diff import loosened_terms
from plans.core.analysis.verdict_diff import VerdictChange, VerdictSummary
from plans.core.base import sandbox
from plans.core.evaluation.allowance_terms import withdrawn_by
from plans.core.evaluation.call_summary import call_in_words
from plans.core.evaluation.matching import Match
from plans.core.evaluation.running_totals import window_of
from plans.core.policy.document import Policy
from plans.models import Allowance, Plan
from plans.models.in_force import in_force
from plans.queries.past_decisions import Decided, decided_on
from plans.trial.calls import PastCall, PastCalls
from plans.trial.simulator import Simulator

DAYS = 30

# In the order in which they are reported.
OVERRULES = english("Would newly run with no person, although a person stopped or changed them")
RUNS = VerdictChange("runs", True)
HEADINGS = {
    RUNS: english("Would newly run with no person"),
    VerdictChange("other_people", True): english("Would need fewer or other people"),
    VerdictChange("stops", True): english("Would stop for people, and no longer be refused"),
    VerdictChange("refused", False): english("Would newly be refused"),
    VerdictChange("stops", False): english("Would newly stop for a person"),
    VerdictChange("other_people", False): english("Would need more people"),
    VerdictChange("asked_again", False): english("Would be made in another way, and so have to be approved again"),
}


class Place(NamedTuple):
    plan_id: str
    step_id: str

    @property
    def path(self) -> str:
        return reverse("plan", args=[self.plan_id], query={"step": self.step_id})

    @property
    def url(self) -> str:
        return f"{settings.PLANGATE_URL}{self.path}"

    def as_json(self) -> dict[str, str]:
        return {"plan_id": self.plan_id, "step_id": self.step_id, "url": self.url}


class Entry(NamedTuple):
    place: Place
    agent: str
    tool: str | None
    summary: str
    at: datetime
    is_waiting: bool
    before: VerdictSummary
    after: VerdictSummary
    step_pk: int
    decided: Decided | None = None


class Group(NamedTuple):
    shift: VerdictChange
    heading: str
    entries: list[Entry]  # the newest first


@dataclass
class Doubt:
    """A rule that could not be worked out, with the first such call."""

    rule: str
    why: str
    place: Place
    calls: int = 0


class Trial:
    """It shows a `reader` only the calls that their teams may see."""

    def __init__(self, policy: Policy, reader: User | None = None) -> None:
        self._seen = Plan.objects.visible_to(reader) if reader and not reader.is_admin else None
        self._without_context: dict[str, datetime] = {}  # by rule, when the last such call leaves its window
        self.policy, self.against, now = policy, in_force(), timezone.now()
        self.since = now - timedelta(days=DAYS)
        self.judged = self.waiting = 0
        self.terms = list(loosened_terms(self.against.policy, policy))
        self.ended = list(_ended(self.against.policy, policy)) if self._seen is None else []
        self.doubts: dict[str, Doubt] = {}
        self._windows = [rule for rule in policy.rules if rule.window and rule.share_reads.keys("context")]
        self._matched: Counter[str] = Counter()
        self._entries: dict[VerdictChange, list[Entry]] = {shift: [] for shift in HEADINGS}
        rules = (*policy.rules, *self.against.policy.rules)
        longest = max((window_of(rule, is_lone_call=True) for rule in rules if rule.sum), default=timedelta())
        self._calls = PastCalls(self.since, now, longest)
        self.size = self._calls.count

    def run(self) -> Iterator[int]:
        """Does the work, and yields how far it has come toward `size`."""
        old, done = self.against.policy, 0
        today, then = Simulator(old, old), Simulator(self.policy, old)
        for calls in self._calls.batches():
            with sandbox.remembering():  # what the two policies have in common is worked out once
                prepared = today.prepare(calls), then.prepare(calls)
            plans = {call.plan_pk for call in calls}
            seen = plans if self._seen is None else set(self._seen.filter(pk__in=plans).values_list("pk", flat=True))
            for call, before, after in zip(calls, *prepared, strict=True):
                self._note_missing_context(call)
                if call.is_judged and call.plan_pk in seen:
                    self._count(call, after.matched)
                    if today.grounds(call, before) != then.grounds(call, after):
                        self._compare(call, today.treat(call, before), then.treat(call, after))
            yield (done := min(done + len(calls), self.size))
        decided = decided_on({entry.step_pk for entries in self._entries.values() for entry in entries})
        for entries in self._entries.values():
            entries[:] = [entry._replace(decided=decided.get(entry.step_pk)) for entry in entries]
            entries.sort(key=lambda entry: entry.at, reverse=True)

    @property
    def overruled(self) -> list[Entry]:
        """The calls that would newly run, although a person stopped or changed them."""
        return [entry for entry in self._entries[RUNS] if entry.decided and entry.decided.is_stopped]

    @property
    def confirmation(self) -> str:
        """What a form sends back, to say that its sender has seen those."""
        return digest(sorted(entry.step_pk for entry in self.overruled)) if self.overruled else ""

    @property
    def warnings(self) -> list[str]:
        return [
            english(
                "The rule '{rule}' adds up context that earlier calls were made without. So it would "
                "apply to every call that it covers until {when}, when the last of those leaves its "
                "window."
            ).format(rule=rule, when=format(until, "%Y-%m-%d %H:%M %Z"))
            for rule, until in self._without_context.items()
            if until > timezone.now()
        ]

    @property
    def groups(self) -> list[Group]:
        rest = [entry for entry in self._entries[RUNS] if not (entry.decided and entry.decided.is_stopped)]
        others = (Group(shift, HEADINGS[shift], entries) for shift, entries in (self._entries | {RUNS: rest}).items())
        return [group for group in (Group(RUNS, OVERRULES, self.overruled), *others) if group.entries]

    @property
    def changed(self) -> int:
        return sum(map(len, self._entries.values()))

    @property
    def loosened(self) -> int:
        return sum(len(entries) for shift, entries in self._entries.items() if shift.is_loosened)

    @property
    def tightened(self) -> int:
        return self.changed - self.loosened

    @property
    def loosens(self) -> bool:
        return bool(self.loosened or self.terms)

    @property
    def never_matched(self) -> list[str]:
        return [rule.id for rule in self.policy.rules if not self._matched[rule.id]]

    def as_json(self) -> dict[str, Any]:
        return {
            "against": self.against.number,
            "since": rfc3339(self.since),
            "calls": self.judged,
            "waiting": self.waiting,
            "loosens": self.loosens,
            "loosened_terms": self.terms,
            "ends": self.ended,
            "warnings": self.warnings,
            "changes": [_entry_json(group.shift, entry) for group in self.groups for entry in group.entries],
            "never_matched": self.never_matched,
            "not_worked_out": [
                {"rule": each.rule, "calls": each.calls, "why": each.why, **each.place.as_json()}
                for each in self.doubts.values()
            ],
        }

    def _note_missing_context(self, call: PastCall) -> None:
        """The runtime totals a call that was made with the context that it had then."""
        name, had = call.preview["tool"], call.preview.get("context", {})
        for rule in self._windows if call.is_made and call.counts else ():
            if rule.covers(name, self.policy.tool(name)) and not had.keys() >= set(rule.share_reads.keys("context")):
                until = call.at + timedelta(seconds=rule.window or 0)
                self._without_context[rule.id] = max(until, self._without_context.get(rule.id, until))

    def _count(self, call: PastCall, matches: list[Match]) -> None:
        self.judged += 1
        self.waiting += call.is_waiting
        for match in matches:
            self._matched[match.rule.id] += 1
            if match.is_in_doubt:
                self.doubts.setdefault(match.rule.id, Doubt(match.rule.id, match.why, _place(call))).calls += 1

    def _compare(self, call: PastCall, before: VerdictSummary, after: VerdictSummary) -> None:
        if shift := verdict_diff.verdict_change(before, after):
            about = call.contract.chain[-1], call.preview["tool"], call_in_words(self.against.policy, call.preview)
            entry = Entry(_place(call), *about, call.at, call.is_waiting, before, after, call.step_pk)
            self._entries[shift].append(entry)


def _ended(old: Policy, new: Policy) -> Iterator[str]:
    """What people have granted and the new policy would take back, whether or not a call waits for it."""
    for allowance in Allowance.objects.filter(ending="").select_related("gate").order_by("pk"):
        if cause := withdrawn_by(old, new, allowance.terms):
            yield (english("Allowance {gate_id} would end.").format(gate_id=allowance.gate_id) + " " + cause)
    if (old.self_approval, new.self_approval) == ("allow", "deny"):
        yield english("Unused approvals that people gave to their own plans would stop counting.")


def _place(call: PastCall) -> Place:
    return Place(call.preview["plan_id"], call.preview["step_id"])


def _entry_json(shift: VerdictChange, entry: Entry) -> dict[str, Any]:
    return {
        **entry.place.as_json(),
        "change": shift.kind,
        "loosened": shift.is_loosened,
        "agent": entry.agent,
        "tool": entry.tool,
        "summary": entry.summary,
        "at": rfc3339(entry.at),
        "waiting": entry.is_waiting,
        "decided": entry.decided and entry.decided.outcome,
        "said": (entry.decided and entry.decided.words) or None,
        "before": entry.before.as_json(),
        "after": entry.after.as_json(),
    }
