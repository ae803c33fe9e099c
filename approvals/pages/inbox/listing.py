"""What one page of the inbox lists."""

from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet
from django.http import QueryDict
from django.utils.functional import cached_property

from accounts.models import User
from approvals.pages.gate.card import GateCard
from approvals.pages.searching import holds, long_text_holds, text_of
from approvals.pages.viewer import Viewer
from approvals.queries import ledger_details
from approvals.queries.inbox import PER_PAGE, stuck_plans
from approvals.queries.similar_calls import Group, Groups
from ledger.canonical import digest
from plans.core.plan.diff import FATES
from plans.models import Decision, Gate, Halt, Plan, SpotCheck, Version
from plans.queries.halts import active_halts

GLIMPSE = 5  # of the lists below the main one, each of which has its own tab
_SEARCHED = (
    "summary",
    "note",
    "step__step_id",
    "plan__plan_id",
    "plan__goal",
    "plan__owner__name",
    "plan__on_behalf_of",
)


class FilterForm(forms.Form):
    q = forms.CharField(required=False, max_length=200)
    kind = forms.ChoiceField(required=False, choices=Gate.Kind.choices)
    agent = forms.CharField(required=False, max_length=128)

    def condition(self) -> Q:
        """What a gate must meet. Input that makes no sense matches nothing, so it cannot pass for a result."""
        if not self.is_valid():
            return Q(pk=None)
        exact = {"kind": self.cleaned_data["kind"], "plan__owner__name": self.cleaned_data["agent"]}
        condition = Q(**{field: value for field, value in exact.items() if value})
        for word in self.cleaned_data["q"].split()[:10]:
            # A gate's note names whoever revoked or edited it.
            in_gate = holds(_SEARCHED, word)
            same = Gate.objects.filter(plan=OuterRef("plan"), pk=OuterRef("pk"))
            shown = same.alias(text=text_of("preview")).filter(holds(["text"], word) | long_text_holds("preview", word))
            decided = Decision.objects.filter(holds(["person__name"], word), gate=OuterRef("pk"))
            condition &= in_gate | Q(Exists(decided)) | Q(Exists(shown))
        return condition


class Listing:
    def __init__(self, viewer: Viewer, query: QueryDict) -> None:
        self.viewer, self.query, self.filters = viewer, query, FilterForm(query)
        person = viewer.person
        self._plans, self._gates = Plan.objects.visible_to(person), Gate.objects.visible_to(person)
        tabs = [*(["mine"] if person.is_reviewer else []), "open", "decided", "stuck"]
        tabs += ["undecidable"] if person.is_admin else []
        self.tab = next((tab for tab in tabs if tab == query.get("tab")), tabs[0])
        self.is_home = self.tab == tabs[0]

    @cached_property
    def condition(self) -> Q:
        return self.filters.condition()

    @cached_property
    def page(self) -> Page[Any]:
        return Paginator(self._listed(), PER_PAGE).get_page(self.query.get("page"))

    @cached_property
    def cards(self) -> list[GateCard]:
        return [] if self.tab == "stuck" else self._cards(list(self.page), self._groups)

    @cached_property
    def undecidable(self) -> list[int]:
        return self.viewer.inbox.undecidable() if self.viewer.person.is_admin else []

    @cached_property
    def some_undecidable(self) -> list[GateCard]:
        return self._cards(self.undecidable[:GLIMPSE]) if self.is_home else []

    @cached_property
    def stuck_count(self) -> int:
        return stuck_plans(self.viewer.person, self.viewer.now).count()

    @cached_property
    def spot_checks(self) -> int:
        return SpotCheck.objects.visible_to(self.viewer.person).of_calls_made().filter(state="open").count()

    @cached_property
    def some_stuck(self) -> list[Plan]:
        return list(self._stuck()[:GLIMPSE]) if self.is_home and self.stuck_count else []

    @property
    def for_others(self) -> int:
        return self.viewer.inbox.count - len(self.viewer.waiting)

    @property
    def agents(self) -> QuerySet[User, str]:
        owners = User.objects.filter(Exists(self._plans.filter(owner=OuterRef("pk"))))
        return owners.order_by("name").values_list("name", flat=True)

    @cached_property
    def has_plans(self) -> bool:
        return self._plans.exists()

    @cached_property
    def has_work(self) -> bool:
        """A rule can ask someone to a gate who sees no plan."""
        return self.has_plans or self._gates.exists()

    @cached_property
    def halts(self) -> list[Halt]:
        return list(active_halts(self.viewer.person))

    @cached_property
    def fingerprint(self) -> tuple[str, str]:
        """Of the rows, which also changes each minute for the ages on them, and of the counts and notices around."""
        viewer = self.viewer
        shown = [] if self.tab == "stuck" else list(self.page)
        gates = self._gates.filter(pk__in=shown).order_by("pk", "decisions")
        rows = list(gates.values_list("pk", "state", "flags", "step__held", "plan__paused_by", "decisions"))
        below = [self.undecidable[:GLIMPSE], len(self.undecidable), self.stuck_count]
        around = [
            len(viewer.waiting),
            viewer.waiting[:1],
            viewer.inbox.count,
            self.page.paginator.count,
            self.spot_checks,
        ]
        stopped = [[halt.pk, str(halt.created_at)] for halt in self.halts]
        members = self._groups.members if self._groups else {}
        grouped = [[each.gate for each in members[pk][1]] for pk in shown if pk in members]
        return digest([shown, rows, grouped, below, f"{viewer.now:%H:%M}"])[:12], digest([around, stopped])[:8]

    def _listed(self) -> list[int] | QuerySet[Any, Any]:
        if self.tab == "stuck":
            return self._stuck()
        if self.tab == "decided":
            closed = self._gates.filter(self.condition).exclude(state=Gate.State.OPEN)
            return closed.order_by("-closed_at", "-pk").values_list("pk", flat=True)
        return self.viewer.inbox.in_order(self._groups.rows) if self._groups else self._open

    @cached_property
    def _groups(self) -> Groups | None:
        """Whoever searches is looking for single gates."""
        is_grouped = self.tab in ("mine", "open") and not self.query.get("q", "").strip()
        return Groups(self._gates, self._open, self.viewer.policy) if is_grouped else None

    @cached_property
    def _open(self) -> list[int]:
        inbox = self.viewer.inbox
        ids = self.viewer.waiting if self.tab == "mine" else inbox.open if self.tab == "open" else self.undecidable
        if not self.condition:
            return ids
        matching = set(self._gates.open().filter(self.condition).values_list("pk", flat=True))
        return inbox.in_order(pk for pk in ids if pk in matching)

    def _stuck(self) -> QuerySet[Plan]:
        return stuck_plans(self.viewer.person, self.viewer.now).select_related("owner", "paused_by")

    def _cards(self, ids: list[int], groups: Groups | None = None) -> list[GateCard]:
        earlier = self._gates.filter(
            plan=OuterRef("plan"), step__step_id=OuterRef("step__step_id"), kind=Gate.Kind.STEP, pk__lt=OuterRef("pk")
        )
        gates = (
            self._gates.select_related("plan__owner", "step")
            .defer("preview", "shown", "step__preview")
            .annotate(was_changed=Exists(earlier.exclude(digest=OuterRef("digest"))))
            .prefetch_related(Prefetch("decisions", Decision.objects.select_related("person")))
            .in_bulk(ids)
        )
        proposals = Version.objects.filter(
            plan__in={gate.plan for gate in gates.values()}, state=Version.State.IN_REVIEW
        )
        diffs = {(plan, number): diff for plan, number, diff in proposals.values_list("plan__pk", "number", "diff")}
        voiders = ledger_details.voiders(gates.values())
        rows = [
            Row(gate, self.viewer, diffs.get((gate.plan.pk, gate.version)), voiders.get(pk))
            for pk in ids
            if (gate := gates.get(pk))
        ]
        for row in rows:
            row.group = groups.at(row.gate.pk) if groups else None
        return list(rows)


class Row(GateCard):
    group: Group | None = None  # of which its gate is the most urgent

    def __init__(self, gate: Gate, viewer: Viewer, diff: dict[str, Any] | None, voider: str | None) -> None:
        super().__init__(gate, viewer)
        self.voider, diff = voider, diff if gate.kind == Gate.Kind.REVIEW else None
        self.fates = [(fate, len(diff[fate])) for fate in FATES if diff and fate != "kept" and diff[fate]]
