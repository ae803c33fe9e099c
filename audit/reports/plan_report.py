"""One plan's report: what was asked for, what was approved, what ran, and what differed."""

from collections import Counter, defaultdict
from functools import cache
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpResponse

from accounts.models import User
from approvals.queries.ledger_details import Policies
from audit.calls import CallWords
from audit.pages.sentences import Sentence, opened_headline, sentence
from audit.reports.plan_calls import Call, PlanCalls
from audit.reports.signed_file import as_download, signed_file
from audit.story import Entry, Story, entries
from ledger.append import RUNTIME
from ledger.export import export, export_together
from ledger.models import Stream
from plans.core.base.references import as_text
from plans.core.evaluation import quorum
from plans.core.evaluation.call_summary import call_in_words
from plans.core.evaluation.evaluator import REFUSALS
from plans.core.policy.document import Policy
from plans.models import Plan, SpotCheck, Trigger
from plans.models.in_force import numbered
from plans.queries.amendments import Undone, undone_by
from plans.queries.comparison import changes_of
from plans.storage.graphs import graph_of
from plans.wording import Words

_ENDINGS = ("plan.succeeded", "plan.failed", "plan.cancelled")
_IRREGULAR = {
    *("attempt.unapproved", "attempt.late", "attempt.fenced", "step.in_doubt", "checkpoint.failed"),
    *("gate.expired", "gate.escalated", "gate.reopened", "version.refused", "secret.revealed"),
}
_STEERING = {
    *("comment.added", "constraint.added", "constraint.lifted", "trigger.withdrawn"),
    *("plan.pause_set", "plan.pause_lifted", "spot_check.judged"),
}


class Decided(NamedTuple):
    """A person's decision, with their authority for it."""

    event: Entry
    how: str
    policy: int | None


class CallEntry(NamedTuple):
    call: Call
    summary: str
    approvals: list[Decided]
    review: list[Decided]
    policy: int | None  # under which it ran
    reasons: list[dict[str, Any]]  # the requirements that it had to meet


class VersionEntry(NamedTuple):
    proposed: Entry
    triggers: list[tuple[Entry, Words, str]]  # each with its reason and its evidence
    diff: dict[str, Any]
    undone: list[Undone]
    decisions: list[Decided]
    fate: Entry | None  # the event that published it, or ended its review


class Line(NamedTuple):
    event: Entry
    sentence: Sentence


def plan_download(plan: Plan, reader: User) -> HttpResponse:
    return as_download(plan_report(plan, Plan.objects.visible_to(reader)), f"{plan.plan_id}-report.html")


def plan_report(plan: Plan, visible: QuerySet[Plan]) -> str:
    """Of the plan, and of those below it that are `visible`. Its words and its export end at the same events."""
    plans = [plan, *visible.filter(above=plan).select_related("owner", "parent").order_by("pk")]
    streams = {each.name: each for each in Stream.objects.filter(name__in=[each.plan_id for each in plans])}
    heads, policies = [streams[each.plan_id] for each in plans], Policies()
    sections = [PlanSection(each, head, policies) for each, head in zip(plans, heads, strict=True)]
    lines = export_together(heads) if len(heads) > 1 else export(heads[0])
    main, *children = sections
    below = {"calls": sum(each.made for each in children), "exceptions": sum(len(each.irregular) for each in children)}
    return signed_file("audit/reports/plan.html", {"main": main, "children": children, "below": below}, "".join(lines))


class PlanSection:
    def __init__(self, plan: Plan, stream: Stream, policies: Policies) -> None:
        self.plan, self.stream, self._policies, self._numbered = plan, stream, policies, cache(numbered)
        events = list(entries(plan.plan_id, upto=stream.seq))
        self._story = story = Story(events)
        self.ending = next((event for event in events if event["type"] in _ENDINGS), None)
        reads = plan.attempts.filter(has_effects=False).values_list("step__step_id", "version", "number")
        self.calls = [self._call(call) for call in PlanCalls(story, self._policy_at, set(reads))]
        made = [entry.call for entry in self.calls if entry.call.ran]
        self.made, self.authorities = len(made), dict(Counter(call.authority for call in made))
        self.not_made, self.differing = len(self.calls) - len(made), sum(call.differs for call in made)
        self.versions = self._versions()
        summaries, words = {id: opened_headline(gate.opened["data"]) for id, gate in story.gates.items()}, CallWords()
        self.irregular, self.steering = list[Line](), list[Line]()
        for event in story.events:
            if (is_irregular := _is_irregular(event, story)) or _is_steering(event):
                line = Line(event, sentence(event, summaries, words, longest=None))
                (self.irregular if is_irregular else self.steering).append(line)

    def _call(self, call: Call) -> CallEntry:
        last, started = call.last, call.ran.event if call.ran else None
        preview = {"step_id": call.step, "tool": last.tool, "args": last.args | dict.fromkeys(last.awaited, "…")}
        if last.tool is None:
            preview["objective"] = call.objective
        gate = started and started["data"].get("gate")
        reasons = self._story.gates[gate].requires if gate else started["data"].get("requires", []) if started else []
        return CallEntry(
            call,
            call_in_words(self._policy_at(last.event), preview),
            [self._decided(each) for each in call.approvals],
            [self._decided(each) for each in call.review],
            self._policies.number(started["data"]["policy"], started["at"]) if started else None,
            reasons,
        )

    def _versions(self) -> list[VersionEntry]:
        """Without the additions that nobody reviewed, which are the calls of a run."""
        story, fates, decisions = self._story, {}, defaultdict[int, list[Decided]](list)
        for event in story.events:
            if event["type"] in ("version.published", "version.rejected", "version.superseded"):
                fates[event["version"]] = event
            elif event["type"] == "gate.decided" and event["data"]["kind"] == "review":
                decisions[event["version"]].append(self._decided(event))
        found = []
        for number, proposed in story.proposals.items():
            data = proposed["data"]
            is_call = data["kind"] == "addition" or (number == 1 and self.plan.is_run)
            if is_call and not (data["resolves"] or number in decisions):
                continue
            version = self.plan.versions.defer("document").get(number=number)
            raised = (story.triggers[id] for id in data["resolves"])
            triggers: list[tuple[Entry, Words, str]] = [
                (each, Trigger.Reason(each["data"]["reason"]).label, as_text(each["data"]["evidence"]))
                for each in raised
            ]
            undone = undone_by(self.plan, self._policy_at(proposed), graph_of(version.pk), number)
            diff = changes_of(version)
            found.append(VersionEntry(proposed, triggers, diff, undone, decisions[number], fates.get(number)))
        return found

    def _decided(self, event: Entry) -> Decided:
        how = quorum.AUTH_METHOD_WORDS.get(quorum.auth_method_of(event["data"]), "")
        return Decided(event, how, self._policies.number(event["data"]["policy"], event["at"]))

    def _policy_at(self, event: Entry) -> Policy:
        return self._numbered(self._policies.in_force_at(event["at"])).policy


def _is_irregular(event: Entry, story: Story) -> bool:
    data = event["data"]
    match event["type"]:
        case "gate.decided":
            return data["kind"] in ("in_doubt", "unapproved") or (
                data["decision"] != "approve" and data["kind"] != "review"
            )
        case "gate.void":  # an edit is told with its version
            return event["actor"] != RUNTIME and data["kind"] != "review" and data["gate"] not in story.edits
        case "spot_check.judged":
            return bool(data["verdict"] == SpotCheck.State.SHOULD_HAVE_ASKED)
        case "step.failed":
            return data["code"] in REFUSALS
    return event["type"] in _IRREGULAR and not (event["type"] == "gate.expired" and data["kind"] == "allowance")


def _is_steering(event: Entry) -> bool:
    if event["type"] == "gate.decided":
        return event["data"]["kind"] not in ("step", "review")
    return event["type"] in _STEERING or (event["type"] == "trigger.raised" and event["actor"] != RUNTIME)
