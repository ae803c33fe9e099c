"""Live updates of the Plan and Diff pages, which carry only what differs from what that page last got."""

import json
import secrets
import threading

from asgiref.sync import sync_to_async
from cachetools import TTLCache
from django.http import HttpResponse
from django.utils.html import format_html, format_html_join
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRefresh

from accounts.http import Request
from approvals.pages.live import Update, live_response
from approvals.pages.plan.diff import DiffPage
from approvals.pages.plan.links import get_plan
from approvals.pages.plan.page import PlanPage
from approvals.pages.viewer import viewer_of
from ledger.fields import prose
from plans.drawing.svg import LOOKS
from plans.queries import lineage
from plans.queries.halts import active_halts, fingerprint
from plans.wakeups import topics

# Hashes of what pages hold, sized in parts. A page that is not found, as after a restart, is sent everything.
_held: TTLCache[str, dict[tuple[str, str], int]] = TTLCache(200_000, ttl=3600, getsizeof=lambda parts: len(parts) + 50)
_lock = threading.Lock()


def last_event(plan_id: str) -> str:
    """With the halts. Read this before the plan: a change between the two is then sent twice, and never missed."""
    return f"{lineage.events_under(prose(plan_id))}.{fingerprint(active_halts(None))}"


def live_address(page: PlanPage | DiffPage, seq: str) -> str:
    """Where a page that has just been brought up to event `seq` asks for more."""
    key, parts = secrets.token_hex(8), _hashes(page)
    with _lock:
        _held[key] = parts
    return page.live_address(after=seq, held=key)


@require_safe
async def plan_live(request: Request, plan_id: str) -> HttpResponse:
    return await _live(request, plan_id, PlanPage)


@require_safe
async def diff_live(request: Request, plan_id: str) -> HttpResponse:
    return await _live(request, plan_id, DiffPage)


async def _live(request: Request, plan_id: str, kind: type[PlanPage | DiffPage]) -> HttpResponse:
    plan = await sync_to_async(get_plan)(request, plan_id)
    if plan.purged_at:
        return HttpResponseClientRefresh()

    def probe() -> Update | None:
        if (seq := last_event(plan_id)) == request.GET.get("after"):
            return None
        now = get_plan(request, plan_id)
        if now.purged_at:
            return Update("", request.get_full_path())
        page = kind(request, now)
        with _lock:
            held = _held.pop(request.GET.get("held", ""), {})
        return Update(_changes(page, held), live_address(page, seq))

    return await live_response(request, probe, [topics.plan(plan.pk), topics.HALTS])


def _hashes(page: PlanPage | DiffPage) -> dict[tuple[str, str], int]:
    regions = {("region", id): hash(html) for id, html in page.regions.items()}
    return regions | {("node", id): hash(look) for id, look in page.paint.items()}


def _changes(page: PlanPage | DiffPage, held: dict[tuple[str, str], int]) -> str:
    changed = [key for key, value in _hashes(page).items() if held.get(key) != value]
    regions = [(id, page.regions[id]) for kind, id in changed if kind == "region"]
    regions.append(("inbox-count", viewer_of(page.request).badge))
    nodes = {id: [*map(str, LOOKS[page.paint[id][0]]), *page.paint[id][1:]] for kind, id in changed if kind == "node"}
    swaps = format_html_join("", '<div id="{}" hx-swap-oob="innerHTML">{}</div>', regions)
    return swaps + format_html('<div id="paint" hx-swap-oob="innerHTML">{}</div>', json.dumps(nodes))
