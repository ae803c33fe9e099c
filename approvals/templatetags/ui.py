"""Tags and filters that every template has."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django import template
from django.template import Context
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext, gettext_lazy

from approvals.pages import values
from approvals.pages.viewer import viewer_of
from ledger.append import RUNTIME
from plans import wording
from plans.core.base import formatting
from plans.core.base.invisible import spelt_out
from plans.core.evaluation.masks import MASK
from plans.drawing.svg import LOOKS, Look
from plans.models import Gate, Plan, Step, Version
from plans.queries.reasons import Stoppages

register = template.Library()

# A plan's or a gate's state borrows the tone and the icon of the step state that is most like it.
_LIKE = {
    "approved": "succeeded",
    **dict.fromkeys(("rejected", "expired", "needs_replan"), "failed"),
    **dict.fromkeys(("in_review", "awaiting_acceptance", "open"), "waiting"),
    "void": "cancelled",
}
_LOOKS = {
    **LOOKS,
    **{name: LOOKS[like] for name, like in _LIKE.items()},
    "paused": Look("pending", "waiting", gettext_lazy("Paused")),
    "halted": Look("failed", "waiting", gettext_lazy("Halted")),
}
_WORDS = {
    **dict([*Gate.State.choices, *Plan.State.choices, *Step.State.choices]),
    "blocked": gettext_lazy("Blocked"),
    "partial": gettext_lazy("Partial"),
    "halted": gettext_lazy("Halted"),
    "quiet": gettext_lazy("Quiet"),
    "edited": gettext_lazy("Edited"),
    "revoked": gettext_lazy("Revoked"),
    "fenced": gettext_lazy("Fenced"),
}


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)


@register.filter
def tone(state: str) -> str:
    return _LOOKS.get(state, LOOKS["pending"]).tone


@register.filter
def state_icon(state: str) -> str:
    return _LOOKS.get(state, LOOKS["pending"]).icon


@register.filter
def state_word(state: str) -> str:
    return str(_WORDS.get(state) or state.replace("_", " ").capitalize())


@register.simple_tag
def state(name: str, style: str = "state") -> SafeString:
    """A state as icon, word and colour. The `style` is `state`, or `tag` for a filled one."""
    return format_html('<span class="{} {}">{}{}</span>', style, tone(name), icon(state_icon(name)), state_word(name))


@register.simple_tag(takes_context=True)
def plan_state(context: Context, plan: Plan, style: str = "state") -> SafeString:
    """A plan that is halted, or is open with nothing to do, is `running` to its agent. To a person it is not."""
    if plan.state != Plan.State.RUNNING:
        return state(plan.state, style)
    if "stoppages" not in context.render_context:  # a list asks for each of its rows
        context.render_context["stoppages"] = Stoppages()
    if context.render_context["stoppages"].of(plan):
        return state("halted", style)
    return state("quiet" if plan.is_quiet else plan.state, style)


@register.filter
def version_name(version: Version) -> str:
    """A published addition is a moment in a run. Its number would only count the calls."""
    if version.kind != Version.Kind.ADDITION or version.published_at is None:
        return wording.clauses([version, version.get_state_display().lower()])
    return gettext("As it is now") if version.state == Version.State.ACTIVE else gettext("Earlier in the run")


@register.filter
def text(value: object) -> str:
    """Text from outside, with its invisible and direction-changing characters spelt out. Safe in attributes and SVG."""
    return MASK.sub(lambda mask: gettext("⟨masked {mask}⟩").format(mask=mask[0][-6:]), spelt_out(str(value)))


@register.filter
def comment(words: str) -> str:
    """As `text`, for a person's words. The forms of 0.1.0 stored each line break as CR LF."""
    return text(words.replace("\r\n", "\n"))


@register.simple_block_tag(takes_context=True)
def gate_link(context: template.Context, content: SafeString, gate_id: int, plan: Plan) -> SafeString:
    """For a gate that bears on a plan. A child's may be an allowance of a plan above, which its reader cannot open."""
    if plan.parent_id and not viewer_of(context["request"]).sees_gate(gate_id):
        return content
    return format_html('<a href="{}">{}</a>', reverse("gate", args=[gate_id]), content)


@register.filter
def value_html(value: Any) -> SafeString:
    return values.as_html(value)


@register.filter(name="json")
def as_json(value: Any) -> str:
    return text(json.dumps(value, indent=2, ensure_ascii=False))


@register.filter
def ago(time: datetime | None) -> str:
    """`3 min ago` or `in 2 h`, with the exact time on hover."""
    if time is None:
        return ""
    seconds = (timezone.now() - time).total_seconds()
    length = wording.duration(max(abs(seconds) // 60, 1) * 60)
    words = (
        gettext("in {length}").format(length=length)
        if seconds < -1
        else gettext("just now")
        if seconds < 60
        else gettext("{length} ago").format(length=length)
    )
    return _time(time, words)


@register.filter
def span(time: datetime) -> SafeString:
    """How long ago, or from now, for a column whose heading says which."""
    minutes = abs((timezone.now() - time).total_seconds()) // 60
    return _time(time, wording.duration(minutes * 60) if minutes else gettext("< 1 min"))


@register.filter
def moment(time: datetime) -> SafeString:
    """The date and time, for a record. `times.js` makes it local."""
    return format_html('<time datetime="{}" data-local>{}</time>', time.isoformat(), f"{time:%Y-%m-%d %H:%M %Z}")


@register.filter
def exact_time(time: datetime) -> str:
    """For a file, which is read at any time and in any zone."""
    utc = time.astimezone(UTC)
    return date_format(utc, gettext("j M Y, H:i:s")) + " UTC"


@register.filter
def actor(name: str) -> str:
    """Of an event in a plan's stream."""
    return "Plangate" if name == RUNTIME else text(name)


@register.filter
def operator(name: str) -> str:
    """The actor of an event in the system's stream, where the command line acts under Plangate's name."""
    return gettext("The operator") if name == RUNTIME else text(name)


@register.filter
def duration(seconds: float | None) -> str:
    return "" if seconds is None else wording.duration(seconds)


@register.filter
def number(value: Decimal | float | None) -> str:
    return "" if value is None else formatting.number(value)


def _time(time: datetime, words: str) -> SafeString:
    exact = f"{time:%Y-%m-%d %H:%M:%S %Z}"
    return format_html('<time datetime="{}" title="{}">{}</time>', time.isoformat(), exact, words)
