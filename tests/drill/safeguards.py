"""Ways to break Plangate, one for each check, to show that the drill notices."""

import threading


def _approval():
    """A high-risk tool asks for nobody."""
    from plans.core.evaluation import evaluator

    _replace(evaluator, "_reasons_to_ask", lambda policy, case, flags: [])


def _draws():
    """An allowance is never used up."""
    from plans.runtime.scheduling import match_allowance

    _replace(match_allowance, "overdrawn", lambda *_: None)


def _doubt():
    """A write with an unknown outcome is simply tried again."""
    from plans.core.policy.document import Policy

    tool = Policy.tool
    _replace(Policy, "tool", lambda policy, name: tool(policy, name).model_copy(update={"idempotent": True}))


def _late_effects():
    """An effect that is learnt of after a crash is not recorded."""
    from plans.runtime.outcomes import late_results

    _replace(late_results, "record_effect", lambda *_: None)


def _commit_first():
    """A decision is acknowledged, and stored a moment later."""
    from approvals.api import gates

    def later(gate, *args, decide=gates.decide, **options):
        threading.Timer(0.5, decide, (gate, *args), options).start()
        return gate

    _replace(gates, "decide", later)


def _leases():
    """Nobody notices that a worker died."""
    from plans.runtime import sweep

    _replace(sweep, "time_out", lambda change, attempt: None)


def _replace(owner, name, replacement):
    assert hasattr(owner, name), f"{owner.__name__}.{name} has moved"
    setattr(owner, name, replacement)


REMOVALS = {
    "approval": _approval,
    "draws": _draws,
    "doubt": _doubt,
    "late-effects": _late_effects,
    "commit-first": _commit_first,
    "leases": _leases,
}
