"""Changes to the policy that past decisions support. It is plain counting, and changes nothing by itself."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Q
from django.utils import timezone

from accounts.models import User
from approvals.policy_admin.models import Dismissal
from approvals.policy_admin.policy_text import PolicyText
from ledger.canonical import digest
from ledger.english import english
from plans.core.analysis.policy_tests import load_tested
from plans.core.base import formatting, patterns
from plans.core.base.problems import InvalidDocument
from plans.core.evaluation import review
from plans.core.policy.document import Policy, PolicyRule
from plans.errors import Unusable
from plans.models import Gate
from plans.models.in_force import InForce
from plans.queries.past_decisions import STOPPED, stopped_arguments

DAYS, MOST_READ = 90, 5000
LEAST_TO_LOOSEN, LEAST_TO_TIGHTEN = 30, 10
# A new threshold has this many approvals in the last quarter of its rise, so that one odd call cannot set it.
LEAST_NEAR_THE_TOP = 5
DISMISSED_FOR = timedelta(days=30)
_THRESHOLD = re.compile(r"\s*args\.(?P<path>\w+(\.\w+)*)\s*>=?\s*(?P<limit>\d+(\.\d+)?|values\.(?P<value>\w+))\s*")

Edit = Callable[[PolicyText], None]


class Asked(NamedTuple):
    """One question that people answered."""

    args: dict[str, Any]
    is_approved: bool
    is_rejected: bool
    rules: frozenset[str | None]  # that asked. None stands for any other reason
    is_plain: bool  # no flag, edit or plan had a part in it
    agent: str
    is_call: bool


@dataclass(frozen=True)
class Suggestion:
    kind: str
    about: str
    summary: str
    evidence: str
    decisions: int
    saves: int
    edit: Edit
    policy: str = ""

    @property
    def id(self) -> str:
        return digest([self.kind, self.about])[:16]

    @property
    def error_rate(self) -> float:
        """The share of calls on which people might disagree, at 95% confidence, though in these none did."""
        return float(1 - 0.05 ** (1 / self.decisions))


def suggestions(reader: User, current: InForce) -> list[Suggestion]:
    """From the decisions that the reader may see. What anyone stopped, in any team, still rules a loosening out."""
    policy, by_tool = current.policy, _questions(reader)
    found = [each for rule in policy.rules for each in _raised_threshold(policy, rule, by_tool)]
    for name, asked in by_tool.items():
        found += [*_no_more_asking(policy, name, asked), *_refusal(policy, name, asked)]
    recent = Dismissal.objects.filter(at__gte=timezone.now() - DISMISSED_FOR)
    dismissed = set(recent.values_list("suggestion", flat=True)) if found else set()
    written = (_with_text(each, current.text) for each in found if each.id not in dismissed)
    return sorted(filter(None, written), key=lambda each: -each.saves)


def dismiss(admin: User, suggestion_id: str) -> None:
    admin.require(english("dismiss a suggestion"))
    Dismissal.objects.update_or_create(suggestion=suggestion_id, defaults={"by": admin, "at": timezone.now()})


def _with_text(suggestion: Suggestion, current: str) -> Suggestion | None:
    """None if the policy would then fail one of its own examples."""
    with suppress(InvalidDocument, Unusable):
        suggestion.edit(text := PolicyText(current))
        load_tested(text.finished().encode())
        return replace(suggestion, policy=text.text)
    return None


def _questions(reader: User) -> dict[str, list[Asked]]:
    since, found = timezone.now() - timedelta(days=DAYS), defaultdict(list)
    gates = Gate.objects.visible_to(reader).filter(STOPPED | Q(state=Gate.State.APPROVED), kind=Gate.Kind.STEP)
    gates = gates.filter(closed_at__gte=since, step__undoes=None).order_by("-pk")
    fields = ("preview", "state", "requires", "flags", "step__edits", "plan__owner__name", "step__is_call")
    for preview, state, requires, flags, edits, agent, is_call in gates.values_list(*fields)[:MOST_READ]:
        rules, outcome = frozenset(each["rule"] for each in requires), (state == "approved", state == "rejected")
        if preview["tool"]:
            found[preview["tool"]].append(Asked(preview["args"], *outcome, rules, not (flags or edits), agent, is_call))
    return found


def _raised_threshold(policy: Policy, rule: PolicyRule, by_tool: dict[str, list[Asked]]) -> Iterator[Suggestion]:
    if not (rule.require and rule.tool and not rule.sum and (written := _THRESHOLD.fullmatch(rule.when or ""))):
        return
    covered = [name for name in {*policy.tools, *by_tool} if rule.covers(name, policy.tool(name))]
    named = policy.values.get(written["value"] or "")
    old = named.value if named else float(written["limit"])
    is_shared = named and sum(written["value"] in each.values for each in policy.rules) > 1
    if isinstance(old, list) or is_shared or any(policy.tool(name).risk == "high" for name in covered):
        return
    if sum(rule.id in each.rules for name in covered for each in by_tool.get(name, ())) < LEAST_TO_LOOSEN:
        return
    # Not only of `covered`: a pattern also reaches tools that this reader has not lately been asked about.
    calls = stopped_arguments(policy, lambda name: rule.covers(name, policy.tool(name)))
    stopped = [(_number(args, written["path"]), unasked) for args, unasked in calls]
    if any(unasked and number is not None and number <= old for number, unasked in stopped):
        return  # the threshold is too high already
    ceiling = min((number for number, _ in stopped if number is not None and number >= old), default=float("inf"))
    most = named.max if named and named.max is not None else float("inf")
    approved = [
        (number, name, each)
        for name in covered
        for each in by_tool.get(name, ())
        if each.is_approved and each.is_plain and rule.id in each.rules
        if (number := _number(each.args, written["path"])) is not None and old < number < ceiling and number <= most
    ]
    if (new := _top(old, sorted(number for number, *_ in approved))) is None:
        return
    below = [(name, each) for number, name, each in approved if number <= new]
    saves = sum(each.rules == {rule.id} and not _is_reviewed(policy, name, each) for name, each in below)
    if len(below) < LEAST_TO_LOOSEN or not saves:
        return
    was, now = formatting.number(old), formatting.number(new)

    def edit(text: PolicyText) -> None:
        if named:
            text.put(["values", written["value"], "value"], new)
            return
        text.put(["rules", rule.id, "when"], f"{written.string[: written.start('limit')]}{now.replace(',', '')}")
        spelt = rf"(?<![\d.,])({re.escape(was)}|{re.escape(written['limit'])})(?![.,]?\d)"
        if rule.text and (words := re.sub(spelt, now, rule.text)) != rule.text:
            text.put(["rules", rule.id, "text"], words)

    evidence = english("People approved all {count:,} calls whose {path} was over {was} and at most {now}.").format(
        count=len(below), path=written["path"], was=was, now=now
    )
    summary = english("Raise the threshold of the rule {rule} from {was} to {now}.").format(
        rule=rule.id, was=was, now=now
    )
    yield Suggestion("raise_threshold", rule.id, summary, evidence, len(below), saves, edit)


def _top(old: float, numbers: list[float]) -> float | None:
    for count in range(len(numbers), 0, -1):
        top = numbers[count - 1]
        if count - bisect_left(numbers, top - (top - old) / 4) >= LEAST_NEAR_THE_TOP:
            return top
    return None


def _no_more_asking(policy: Policy, name: str, asked: list[Asked]) -> Iterator[Suggestion]:
    """Only a reason that holds for every call of the tool is taken away. A rule with a condition stays."""
    tool = policy.tool(name)
    if name not in policy.tools or tool.risk != "write" or patterns.is_pattern(name):
        return
    blanket = [rule for rule in policy.rules if rule.require and name in rule.tool and not (rule.when or rule.sum)]
    # A rule that is new, or is about another agent, has no decisions of its own to go by.
    blanket = [rule for rule in blanket if sum(rule.id in each.rules for each in asked) >= LEAST_TO_LOOSEN]
    reasons = {None, *(rule.id for rule in blanket)}
    spared = [
        each
        for each in asked
        if each.is_plain and each.rules <= reasons
        if each.rules != {None} or (each.is_call and _is_reviewed(policy, name, each))
        if not (each.is_call and review.has_own_review(policy, each.agent) and _is_reviewed(policy, name, each))
    ]
    if len(spared) < LEAST_TO_LOOSEN or next(stopped_arguments(policy, lambda each: each == name), None):
        return

    def edit(text: PolicyText) -> None:
        for rule in blanket:
            others = [each for each in rule.tool if each != name]
            text.put(["rules", rule.id, "tool"] if others else ["rules", rule.id], others or None)
        if any(_is_reviewed(policy, name, each) for each in spared):
            text.put(["tools", name, "review_calls"], False)

    evidence = english("People approved all {count:,} of these calls, and have never stopped or changed one.").format(
        count=len(spared)
    )
    summary = english("Stop asking about each call of {name}.").format(name=name)
    yield Suggestion("stop_asking", name, summary, evidence, len(spared), len(spared), edit)


def _refusal(policy: Policy, name: str, asked: list[Asked]) -> Iterator[Suggestion]:
    """Of the whole tool, or else of its calls from some number upward."""
    rejected, others = [each for each in asked if each.is_rejected], [each for each in asked if not each.is_rejected]
    if len(rejected) < LEAST_TO_TIGHTEN or policy.entry_for(name) is None:
        return
    options: list[tuple[int, str | None]] = []
    for argument in {each for call in rejected for each in call.args if re.fullmatch(r"[a-z_]\w*", each, re.ASCII)}:
        if all(_number(each.args, argument) is not None for each in asked):
            top = max((each.args[argument] for each in others), default=float("-inf"))
            if above := [each.args[argument] for each in rejected if each.args[argument] > top]:
                options.append((len(above), f"args.{argument} >= {min(above)}"))
    # Calls that ran with nobody asked are no evidence, so where a rule's condition picks them, the whole tool stays.
    is_always_asked = not others and all(each.rules == {None} for each in asked)
    count, when = (len(rejected), None) if is_always_asked else max(options, default=(0, None))
    id = f"refuse-{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:100]}"
    if count < LEAST_TO_TIGHTEN or any(rule.id == id for rule in policy.rules):
        return
    rule = {
        "id": id,
        "tool": name,
        **({"when": when} if when else {}),
        "deny": "People have always rejected such calls",
    }
    summary = (
        english("Refuse calls of {name} for which {when}.").format(name=name, when=when)
        if when
        else english("Refuse every call of {name}.").format(name=name)
    )
    evidence = english("People rejected all {count:,} such calls.").format(count=count)
    yield Suggestion("refuse", name, summary, evidence, count, count, lambda text: text.put(["rules", id], rule))


def _is_reviewed(policy: Policy, name: str, asked: Asked) -> bool:
    return asked.is_call and review.reviews_lone_call(policy, asked.agent, policy.tool(name))


def _number(args: Any, path: str) -> float | None:
    for key in path.split("."):
        args = args.get(key) if isinstance(args, dict) else None
    return args if type(args) in (int, float) else None
