"""The files that pages and the API both hand out."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from accounts.http import Request
from approvals.pages.streaming import download
from audit.search import Search, as_json, search_all
from ledger.export import export, export_together
from ledger.models import Stream
from plans.core.base.invisible import spelt_out
from plans.models import Plan

JSON_LINES = "application/x-ndjson"
CSV = "text/csv"
COLUMNS = (
    *("at", "person", "outcome", "plan_id", "agent", "version", "step_id", "tool"),
    *("summary", "args", "comment", "reasons", "gate", "digest", "seq", "url", "policy", "via", "vouchers"),
    *("authority", "approvers"),
)
_OURS = {"at", "version", "gate", "seq", "policy"}


def plan_export(request: Request, plan: Plan, *, tree: bool = False) -> StreamingHttpResponse:
    if tree:
        lines, name = tree_export(plan.tree().visible_to(request.user)), f"{plan.plan_id}-tree"
    else:
        lines, name = export(Stream.objects.get(name=plan.plan_id)), plan.plan_id
    return download(request, lines, f"{name}.jsonl", JSON_LINES)


def tree_export(plans: QuerySet[Plan]) -> Iterator[str]:
    """One statement reads every head, so no stream names an event that another has yet to get."""
    return export_together(list(Stream.objects.filter(name__in=plans.values("plan_id")).order_by("pk")))


def audit_csv(request: Request, wanted: Search) -> StreamingHttpResponse:
    def chunks() -> Iterator[str]:
        yield "\N{BYTE ORDER MARK}" + csv_lines([COLUMNS])  # without the mark, Excel does not read UTF-8
        for records in search_all(request.user, wanted):
            yield csv_lines(
                [csv_cell(row[name], is_ours=name in _OURS) for name in COLUMNS] for row in map(as_json, records)
            )

    return download(request, chunks(), "plangate-audit.csv", f"{CSV}; charset=utf-8")


def csv_cell(value: Any, *, is_ours: bool) -> str:
    """An apostrophe goes before any text that a spreadsheet might take for a formula, a number or a date."""
    text = "" if value is None else spelt_out(" ".join(value) if isinstance(value, list) else str(value))
    is_plain = not text or text[0].isalpha() or text[0] == "{"
    return text if is_ours or is_plain else f"'{text}"


def csv_lines(rows: Iterable[Iterable[str]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(rows)
    return buffer.getvalue()
