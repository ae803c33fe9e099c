"""Tags and filters that every template has, for words that depend on the reader's language."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import apnumber
from django.template.defaultfilters import truncatechars
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import get_language, gettext, ngettext, pgettext

from approvals.pages.viewer import viewer_of
from approvals.templatetags.ui import comment, text
from ledger.append import RUNTIME
from plans import wording
from plans.core.evaluation import line_cover, quorum
from plans.core.plan.document import StepSpec
from plans.models import Decision, Plan
from plans.models.in_force import in_force
from plans.wording import codes
from plans.wording.phrasebook import closed_up

register = template.Library()

_DEFAULT_REASONS = (
    "A call of ",
    "Drop the failed steps,",
    "Edited ",
    "Granted with the",
    "No reason was",
    "Retry the steps of trigger",
)

register.filter("listed", lambda names: wording.listed(names or ()))
register.filter("headline", lambda summary: wording.headline(summary or ""))
register.filter("gate_headline", wording.gate_headline)
register.filter("phrase", lambda words: wording.phrase(str(words)))
register.filter("word", codes.word)


@register.simple_block_tag
def capture(content: SafeString) -> SafeString:
    """With `as`, makes a piece of markup a parameter of a `blocktranslate`."""
    return SafeString(content.strip())


@register.simple_block_tag
def close_up(content: SafeString, value: str) -> SafeString:
    """Around a sentence with a `value` that may be a name or a Chinese word, which takes no spaces around it."""
    return SafeString(closed_up(content, conditional_escape(value)))


@register.simple_tag
def language_tag() -> str:
    language, _, script = get_language().partition("-")
    return f"{language}-{script.title()}" if script else language


@register.simple_tag(takes_context=True)
def separator(context: template.Context, joiner: str = "") -> str:
    """Between the items of a loop."""
    if context["forloop"]["last"]:
        return ""
    return wording.series(["", ""], joiner=joiner) if joiner else wording.listed(["", ""])


@register.simple_tag
def comma() -> str:
    return pgettext("between clauses", ", ")


@register.simple_tag
def colon() -> str:
    return pgettext("after a label", ": ")


@register.simple_tag
def full_stop() -> str:
    return pgettext("after a sentence", ".")


@register.filter
def worded(sentences: object, longest: int | None = None) -> str:
    """Plangate's own English sentences, translated. Those of an agent or a library are marked as English."""
    original = str(sentences or "")
    return _marked(original, wording.translated(original), longest)


@register.simple_tag(takes_context=True)
def rule_reason(context: template.Context, why: str) -> str:
    """As `worded`, for words that may begin with a rule's own."""
    if wording.is_english():
        return worded(why)
    policy = viewer_of(context["request"]).policy if "request" in context else in_force().policy
    return _marked(why, wording.rule_reason(why, policy))


def _marked(original: str, words: str, longest: int | None = None) -> str:
    shown = comment(truncatechars(words, longest) if longest else words)
    if original and words == original and original.isascii() and not wording.is_english():
        return format_html('<span lang="en">{}</span>', shown)
    return shown


@register.filter
def failure_message(failure: dict[str, Any] | None, longest: int | None = None) -> str:
    """Translated only if Plangate made the failure. Any other is in the words of an agent or a tool."""
    code, message = (failure or {}).get("code") or "", (failure or {}).get("message") or ""
    if code in codes.OWN_FAILURES or code.startswith("http_"):
        return worded(message, longest)
    return comment(truncatechars(message, longest) if longest else message)


@register.filter
def doer(spec: StepSpec) -> str:
    return wording.phrase(spec.doer or "") if spec.delegate else spec.doer or ""


@register.filter
def said_by(words: Any, actor: object) -> Any:
    """Translated only if the words are the runtime's."""
    return wording.translated(words) if isinstance(words, str) and actor in (None, RUNTIME) else words


@register.filter
def reason(why: str | None) -> str:
    """A version's or an allowance's `why`. It is its author's, unless Plangate gave one in their place."""
    return wording.translated(why) if why and why.startswith(_DEFAULT_REASONS) else why or ""


@register.filter
def goal(plan: Plan, of_version: str = "") -> str:
    """Plangate gives one to a run that names none, to the holder of a standing allowance, and to a purged plan."""
    words = of_version or plan.goal
    is_given = not (plan.purged_at or plan.is_holder or (plan.is_run and words.startswith("Calls by ")))
    return words if is_given else wording.headline(words)


@register.filter
def fixed_label(label: str) -> str:
    """Of a value that a gate shows. The policy gives the others."""
    return wording.phrase(label) if label in line_cover.LABELS else label


@register.filter(name="codes")
def as_codes(names: Iterable[object] | None) -> SafeString:
    return SafeString(wording.listed(format_html("<code>{}</code>", text(name)) for name in names or ()))


@register.filter
def deciders(decisions: Iterable[Decision]) -> str:
    return wording.listed(decision.person.name for decision in decisions)


@register.filter
def for_whom(plan: Plan) -> str:
    """What follows the name of a plan's agent: the agents above it, and the person for whom it acts."""
    parts = [gettext(", for {agent}").format(agent=text(name)) for name in reversed(plan.chain)]
    if plan.on_behalf_of:
        parts.append(gettext(", on behalf of {person}").format(person=text(truncatechars(plan.on_behalf_of, 80))))
    return "".join(parts)


@register.filter
def how(decided: Decision | quorum.Requirement) -> str:
    """The approval method, as it follows a decision or a requirement. It is nothing if there is none to tell of."""
    if isinstance(decided, Decision) and decided.via == "passkey" and not decided.passkey:
        return wording.how(gettext("with a passkey that was not confirmed"))
    return wording.how(decided.how)


@register.filter
def auth_methods(names: list[str]) -> str:
    return wording.phrase(quorum.in_words(names))


@register.filter
def number_word(number: int) -> object:
    return apnumber(number) if wording.is_english() else number


@register.filter
def fates(counts: Iterable[tuple[str, int]]) -> str:
    """`2 steps added, 1 removed`"""
    said = list[str]()
    for fate, count in counts:
        first = ngettext("{count:,} step {fate}", "{count:,} steps {fate}", count)
        said.append((gettext("{count:,} {fate}") if said else first).format(count=count, fate=codes.word(fate)))
    return wording.clauses(said)
