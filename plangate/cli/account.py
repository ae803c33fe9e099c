"""What `plangate verify` found out about authority, in a few lines for an auditor to file."""

from collections import Counter
from collections.abc import Iterator, Mapping

from plans.core.base import formatting
from plans.core.evaluation.quorum import AUTH_METHOD_WORDS
from plans.core.verify.authority import Approval, Authority, GateRecord

MOST_LISTED = 20


def account(streams: Mapping[str, Authority], *, has_people: bool) -> Iterator[str]:
    gates = {id: gate for each in streams.values() for id, gate in each.gates.items() if gate.was_approved}
    gates = {id: gate for id, gate in gates.items() if gate.kind != "unapproved"}  # to acknowledge is not to approve
    approvals = [(name, approval) for gate in gates.values() for name, approval in gate.approvals.items()]
    whose = "the people's keys" if has_people else "the keys that the server recorded"
    yield f"Approved gates whose requirements were met by different people: {len(gates):,}."
    if len(gates) <= MOST_LISTED:
        for id, gate in sorted(gates.items()):
            yield f"  {_gate(id, gate)}"
            yield from (f"    {_approval(*each)}" for each in gate.approvals.items())
    else:
        kinds = Counter(f"Of {_inert(gate.tool or gate.kind)}, needing {_needed(gate)}" for gate in gates.values())
        people = Counter(_approval(*each) for each in approvals)
        yield from (f"  {words}: {count:,}" for totals in (kinds, people) for words, count in sorted(totals.items()))
    if signatures := sum(each.signatures for each in streams.values()):
        yield f"Decisions whose passkey's signature holds, against {whose}: {signatures:,}."
    if unsigned := sum(not (each.is_proven if has_people else each.key) for _, each in approvals):
        yield f"Approvals for which only the server vouches: {unsigned:,}."
    if above := {each.holder for own in streams.values() for each in own.borrowed} - streams.keys():
        yield f"Allowances were drawn on whose approvals are in {formatting.series(list(map(_inert, sorted(above))))}."
    if ungated := sum((each.ungated for each in streams.values()), Counter[str]()):
        yield f"Attempts behind no gate: {_by_tool(ungated)}."
    yield from unapproved_calls(sum((each.unapproved for each in streams.values()), Counter[str]()))


def unapproved_calls(by_tool: Counter[str]) -> Iterator[str]:
    if by_tool:
        yield f"Calls that were made without approval, as their agent reported: {_by_tool(by_tool)}."


def _by_tool(counts: Counter[str]) -> str:
    tools = [f"{_inert(tool) or 'no tool'} {count:,}" for tool, count in counts.most_common()]
    more = f", and {len(tools) - MOST_LISTED:,} other tools" if len(tools) > MOST_LISTED else ""
    return f"{', '.join(tools[:MOST_LISTED])}{more}"


def _gate(id: int, gate: GateRecord) -> str:
    what = f"step {_inert(gate.step)}" if gate.kind == "step" else _inert(gate.kind)
    call = f", tool {_inert(gate.tool)}, attempts {gate.attempts:,}" if gate.kind in ("step", "allowance") else ""
    return f"Gate {_inert(id)}, {what}{call}, digest {gate.digest[:16]}. It needed {_needed(gate)}:"


def _needed(gate: GateRecord) -> str:
    each = (f"{r.quorum} from {_inert(r.group) or 'the reviewers'}{r.how}" for r in gate.requirements)
    return formatting.series(list(dict.fromkeys(each)))


def _approval(name: str, approval: Approval) -> str:
    how = (
        f"with the passkey {approval.key}"
        if approval.key
        else AUTH_METHOD_WORDS.get(approval.via, "in a way not recorded")
    )
    credential = "token" if approval.via == "token" else "sign-in"
    notes = {
        "not confirmed": approval.auth_method != approval.via,
        f"whose {credential} came through {formatting.series(list(map(_inert, approval.vouchers)))}": approval.vouchers,
        "a self-approval": approval.is_own,
    }
    return ", ".join([f"{_inert(name)} {how}", *(note for note, applies in notes.items() if applies)])


def _inert(value: object) -> str:
    """A name from the file must not be able to write lines of the account."""
    text = "" if value is None else str(value)
    return text if text.isprintable() else ascii(text)
