"""A gate's page, and a plan's open gates on one: exactly what happens if I approve?"""

from typing import Any

from asgiref.sync import sync_to_async
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.cache import never_cache

from accounts.http import Request
from approvals.notifications.unattended import ATTENDANCE
from approvals.pages.gate.batches import batched
from approvals.pages.gate.drawing import draw
from approvals.pages.gate.gate_context import GateContext, whole_gates
from approvals.pages.live import Update, live_response
from approvals.pages.plan.links import get_plan
from approvals.pages.viewer import Viewer, viewer_of
from approvals.queries.open_gates import BY_URGENCY
from approvals.queries.similar_calls import groupable
from plans.models import Gate
from plans.wakeups import topics

PER_PAGE, MOST_IN_FULL = 200, 20


def get_gate(request: Request, gate_id: int) -> Gate:
    return get_object_or_404(Gate.objects.visible_to(request.user), pk=gate_id)


@never_cache
def gate(request: Request, gate_id: int) -> HttpResponse:
    return gate_page(request, gate_id, next=request.GET.get("next", ""))


def gate_page(request: Request, gate_id: int, status: int = 200, **more: Any) -> HttpResponse:
    """The gate as it stands now. A refused request comes back here, with its `error` and what was `typed`."""
    viewer = viewer_of(request)
    gate_context = GateContext(get_object_or_404(whole_gates(request.user), pk=gate_id), viewer)
    gate_context.typed = more.get("typed")
    context = {
        **_context(gate_context),
        "answer_form": gate_context.answer_form(more["typed"]) if "typed" in more else None,
        "place": _place(viewer.waiting, gate_id),
        "siblings": gate_context.gate.plan.gates.open().exclude(pk=gate_id).count() if gate_context.sees_plan else 0,
    }
    return render(request, "approvals/gate/page.html", context | more, status=status)


async def gate_live(request: Request, gate_id: int) -> HttpResponse:
    """Updates where the gate stands. The values and the form are never replaced under the reader."""

    def probe() -> Update | None:
        gate_context = GateContext(get_object_or_404(whole_gates(request.user), pk=gate_id), Viewer(request.user))
        if gate_context.fingerprint == request.GET.get("seen"):
            return None
        context = _context(gate_context)
        return Update(render_to_string("approvals/gate/update.html", context, request), context["live_url"])

    gate = await sync_to_async(get_gate)(request, gate_id)
    return await live_response(request, probe, [topics.plan(gate.plan_id), topics.HALTS, ATTENDANCE])


def gate_json(request: Request, gate_id: int) -> HttpResponse:
    """The preview. JSON's own escapes keep hidden characters visible."""
    return JsonResponse(get_gate(request, gate_id).preview, json_dumps_params={"indent": 2})


def gate_argument(request: Request, gate_id: int) -> HttpResponse:
    """One argument by itself: its exact text, or a later part of a huge one."""
    gate, start, exact = get_gate(request, gate_id), request.GET.get("from", ""), "exact" in request.GET
    args = gate.preview["args"] if gate.kind in Gate.WITH_A_CALL else {}
    if (name := request.GET.get("name", next(iter(args), ""))) not in args:
        raise Http404("The call has no such argument.")
    tool = viewer_of(request).policy.tool(gate.preview["tool"])
    drawing = draw(tool, args, name, start=int(start) if start.isdecimal() and len(start) < 10 else 0, exact=exact)
    context = {
        "gate_context": GateContext(gate, viewer_of(request)),
        "gate": gate,
        "name": name,
        "drawing": drawing,
        "exact": exact,
    }
    return render(request, "approvals/gate/argument_page.html", context)


@never_cache
def plan_gates(request: Request, plan_id: str) -> HttpResponse:
    plan = get_plan(request, plan_id)
    gates = whole_gates(request.user).filter(plan__in=plan.subtree(), state=Gate.State.OPEN)
    return _several(request, gates, plan=plan, approve_url=reverse("approve-ticked", args=[plan.plan_id]))


@never_cache
def similar_gates(request: Request, gate_id: int) -> HttpResponse:
    """The calls of this one's agent and tool that wait, in any plan. With `mine`, those that wait for the reader."""
    like = get_gate(request, gate_id)
    gates, query = similar_to(like, whole_gates(request.user)), {"mine": 1} if "mine" in request.GET else None
    gates = gates.filter(pk__in=viewer_of(request).waiting) if query else gates
    approve_url = reverse("approve-similar", args=[gate_id], query=query)
    return _several(request, groupable(gates), like=like, approve_url=approve_url)


def similar_to(gate: Gate, gates: QuerySet[Gate]) -> QuerySet[Gate]:
    if gate.kind != Gate.Kind.STEP:
        raise Http404("This gate is not of a call.")
    return gates.filter(plan__owner=gate.plan.owner_id, step__tool=gate.preview["tool"] or "")


def _several(request: Request, gates: QuerySet[Gate], **context: Any) -> HttpResponse:
    page = Paginator(gates.order_by(*BY_URGENCY), PER_PAGE).get_page(request.GET.get("page"))
    batches, alone = batched([GateContext(gate, viewer_of(request)) for gate in page])
    gate_contexts, others = alone[:MOST_IN_FULL], alone[MOST_IN_FULL:]
    can_tick = (
        sum(gate_context.can_decide and gate_context.gate.kind == Gate.Kind.STEP for gate_context in gate_contexts) > 1
    )
    context |= {"page": page, "batches": batches, "gate_contexts": gate_contexts, "others": others}
    context["can_tick"] = can_tick or any(batch.can_tick for batch in batches)
    tickable = (
        (*gate_contexts, *(line.gate_context for batch in batches for line in batch.lines))
        if context["can_tick"]
        else ()
    )
    offered = [each.auth_methods for each in tickable if each.gate.kind == Gate.Kind.STEP and each.can_decide]
    context["ticks_plainly"] = any(auth_methods.plain for auth_methods in offered)
    context["ticks_signing"] = any(auth_methods.signing for auth_methods in offered)
    return render(request, "approvals/gate/plan_gates.html", context)


def _context(gate_context: GateContext) -> dict[str, Any]:
    live_url = reverse("gate-live", args=[gate_context.gate.pk], query={"seen": gate_context.fingerprint})
    return {"gate_context": gate_context, "gate": gate_context.gate, "live_url": live_url}


def _place(waiting: list[int], gate_id: int) -> dict[str, int | None] | None:
    """Where the gate stands among those that wait for this person."""
    if gate_id not in waiting:
        return None
    index, padded = waiting.index(gate_id), [None, *waiting, None]
    return {"number": index + 1, "total": len(waiting), "previous": padded[index], "next": padded[index + 2]}
