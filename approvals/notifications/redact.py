"""A gate's summary for places outside Plangate, where many more people can read it."""

from plans.core.evaluation import secret_refs
from plans.core.policy.document import Policy
from plans.models import Gate


def summary_of(gate: Gate, policy: Policy) -> str:
    """The policy may have named a password only after the gate opened."""
    return secret_refs.redacted(secret_refs.without_echoes(gate.summary, _passwords(gate, policy)))


def has_secret_arguments(gate: Gate, policy: Policy) -> bool:
    """Whether the policy calls any of them secret, or a password."""
    tool, args = policy.tool(gate.preview["tool"]), gate.preview["args"]
    return any(args.get(name) is not None for name in tool.secret) or bool(_passwords(gate, policy))


def _passwords(gate: Gate, policy: Policy) -> list[object]:
    if gate.kind not in Gate.WITH_A_CALL:
        return []
    tool = policy.tool(gate.preview["tool"])
    return secret_refs.passwords(tool.args_schema or {}, gate.preview["args"]) if tool.has_password_format else []
