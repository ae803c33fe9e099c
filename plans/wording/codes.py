"""The codes that pages show as words: roles, risks, the fates of steps, and so on."""

from django.utils.translation import pgettext_lazy

_WORDS = {
    "agent": pgettext_lazy("code", "agent"),
    "viewer": pgettext_lazy("code", "viewer"),
    "reviewer": pgettext_lazy("code", "reviewer"),
    "admin": pgettext_lazy("code", "admin"),
    "read": pgettext_lazy("code", "read"),
    "write": pgettext_lazy("code", "write"),
    "high": pgettext_lazy("code", "high"),
    "added": pgettext_lazy("code", "added"),
    "removed": pgettext_lazy("code", "removed"),
    "changed": pgettext_lazy("code", "changed"),
    "invalidated": pgettext_lazy("code", "invalidated"),
    "kept": pgettext_lazy("code", "kept"),
    "error": pgettext_lazy("code", "error"),
    "warning": pgettext_lazy("code", "warning"),
    "data": pgettext_lazy("code", "data"),
    "control": pgettext_lazy("code", "control"),
    "resource": pgettext_lazy("code", "resource"),
    "approval": pgettext_lazy("code", "approval"),
    "tool": pgettext_lazy("code", "tool"),
    "rule": pgettext_lazy("code", "rule"),
    "estimate": pgettext_lazy("code", "estimate"),
    "actual": pgettext_lazy("code", "actual"),
    "graph": pgettext_lazy("code", "graph"),
    "steps": pgettext_lazy("code", "steps"),
    "goal": pgettext_lazy("code", "goal"),
    "timeline": pgettext_lazy("code", "timeline"),
    "effects": pgettext_lazy("code", "effects"),
    "calls": pgettext_lazy("code", "calls"),
    "work": pgettext_lazy("code", "work"),
}


def word(code: str) -> str:
    return str(_WORDS.get(code, code))


# The failures whose message Plangate writes.
OWN_FAILURES = frozenset(
    "bad_args bad_output binding_failed budget_exhausted cancelled checkpoint_failed child_cancelled child_failed "  # noqa: SIM905
    "constraint_violated context_failed delegation_denied expired no_answer not_called not_made policy_denied "
    "precondition_failed read_first rejected revoked session_lost stale_input timeout token_revoked too_many_attempts "
    "too_many_open_gates tool_unavailable unreported withdrawn".split()
)
