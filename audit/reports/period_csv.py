"""A period's report as CSV, with a row for each figure or event."""

from collections.abc import Iterator
from html import unescape
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import translation
from django.utils.html import strip_tags

from audit.downloads import csv_cell, csv_lines
from audit.reports.period_report import PeriodReport
from ledger.append import rfc3339

COLUMNS = ("section", "subject", "authority", "people", "figure", "value", "currency", "at", "detail", "url")
_OURS = {"value", "at"}


def period_csv(report: PeriodReport) -> str:
    rows = ([csv_cell(row.get(name), is_ours=name in _OURS) for name in COLUMNS] for row in _rows(report))
    return "\N{BYTE ORDER MARK}" + csv_lines([COLUMNS, *rows])


def _rows(report: PeriodReport) -> Iterator[dict[str, Any]]:
    for figure in (report.effects, *report.others):
        yield {"section": "totals", "figure": figure.label, "value": figure.value, "url": figure.url}
    for whole, parts in report.tools:
        for calls in (whole, *parts):
            about = {"section": "calls by authority" if calls.authority else "calls by tool", "subject": calls.tool}
            about |= {"authority": calls.authority, "people": calls.approvers, "url": calls.url}
            yield {**about, "figure": "calls", "value": calls.count}
            for name, total, currency in calls.money:
                yield {**about, "figure": f"sum of {name}", "value": total, "currency": currency}
    for reviewer in report.reviewers:
        about = {"section": "reviewers", "subject": reviewer.name}
        for figure in reviewer.decisions:
            yield {**about, "figure": figure.label, "value": figure.value, "url": figure.url}
        for name, seconds in (("median", reviewer.median_seconds), ("longest", reviewer.longest_seconds)):
            if seconds is not None:
                figure_name, url = f"{name} seconds to decide", report.link(person=reviewer.name)
                yield {**about, "figure": figure_name, "value": round(seconds, 1), "url": url}
    for gate, people, covered in report.allowances:
        about = {"section": "allowances", "subject": f"allowance {gate.pk}", "detail": gate.summary}
        yield {**about, "people": people, "figure": "calls", "value": covered.value, "url": covered.url}
    yield from _events(report)


def _events(report: PeriodReport) -> Iterator[dict[str, Any]]:
    for halt in report.halts:
        about = {"section": "halts", "subject": halt["data"]["agent"] or "every agent", "figure": halt["type"]}
        yield {**about, "people": halt["actor"], "at": rfc3339(halt["at"]), "detail": halt["data"].get("reason")}
    for purge in report.purges:
        about = {"section": "purges", "subject": purge.plan.plan_id, "url": report.link(outcome="purged")}
        yield {**about, "at": rfc3339(purge.at)}
    for applied in report.policies:
        data = applied["data"]
        about = {"section": "policy", "subject": f"policy {data['number']}", "at": rfc3339(applied["at"])}
        people, url = [applied["actor"], data.get("second")], reverse("policy-version", args=[data["number"]])
        yield {
            **about,
            "people": [*filter(None, people)],
            "detail": data.get("why"),
            "url": settings.PLANGATE_URL + url,
        }
    for change in report.people:
        with translation.override(settings.LANGUAGE_CODE):  # programs read this file
            words = unescape(strip_tags(render_to_string("accounts/change.html", {"change": change})))
        about = {"section": "people", "subject": change.subject, "figure": change.code, "at": rfc3339(change.at)}
        url = settings.PLANGATE_URL + reverse("audit-people", query={"person": change.subject})
        yield {**about, "people": change.by, "detail": " ".join(words.split()), "url": url}
