import pytest

from plans.core.base import formatting
from plans.core.base.problems import InvalidDocument
from plans.core.policy.loading import load_policy

TOOLS = "tools:\n  refund: {risk: high, capabilities: payments}\n"


@pytest.mark.parametrize(
    ("rest", "line", "cause"),
    [
        ("reveiw: never", 3, "Did you mean 'review'?"),
        ("  mail:\n    risk: write\n    idempotant: true", 5, "Did you mean 'idempotent'?"),
        ("  mail:", 3, "required"),
        ("  think: {risk: high}", 3, "built in"),
        ("  mail: {risk: write, args_schema: {type: text}}", 3, "JSON Schema"),
        ("  mail: {risk: write, run: {}}", 3, "exactly one"),
        ("  mail: {risk: write, summary: 'Mail {to'}", 3, "'}'"),
        ("  mail: {risk: write, context: {order: {tool: refund}}}", 3, "risk `read`"),
        ("rules:\n  - id: r\n    tool: refnud\n    deny: No", 5, "Did you mean 'refund'?"),
        ("rules:\n  - {id: r, capability: payment, deny: No}", 4, "Did you mean 'payments'?"),
        ("rules:\n  - id: r\n    deny: No\n    when: args.amount >", 6, "does not compile"),
        ("rules:\n  - {id: r, when: total > 1, deny: No}", 4, "need a `sum`"),
        ("rules:\n  - {id: r}", 4, "`deny` or `require`"),
        ("rules:\n  - {id: r, require: {quorum: 0}}", 4, "greater than"),
        ("rules:\n  - {id: r, deny: No}\n  - {id: r, deny: No}", 5, "Two rules"),
    ],
)
def test_a_bad_policy_is_refused_with_its_line(rest, line, cause):
    with pytest.raises(InvalidDocument) as refusal:
        load_policy((TOOLS + rest).encode())
    (problem,) = refusal.value.problems
    assert (problem.line, cause in problem.message) == (line, True), problem


def test_unlisted_tools_are_allowed_only_while_none_is_listed():
    assert load_policy(b"review: always").knows("anything")
    assert not load_policy(TOOLS.encode()).knows("anything")
    assert load_policy(f"{TOOLS}unlisted_tools: approve".encode()).tool("anything").risk == "high"


@pytest.mark.parametrize(
    ("args", "sentence"),
    [
        ({"amount": 1240, "to": {"name": "c-7"}}, "Pay 1,240.00 to c-7"),
        ({"amount": "lots", "to": {"name": "{amount}"}}, "Pay lots to {amount}"),
        ({"amount": 5}, "Call pay with amount 5"),
    ],
)
def test_a_summary_never_fails(args, sentence):
    assert formatting.summary("Pay {amount:,.2f} to {to.name}", "pay", args, "") == sentence


def test_a_template_reaches_no_attribute():
    with pytest.raises(KeyError):
        formatting.fill("{amount.__class__}", {"amount": 5})


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0.04, "40 ms"), (2.5, "2.5 s"), (90, "1 min 30 s"), (2520, "42 min"), (11880, "3 h 18 min"), (604799, "7 d")],
)
def test_durations_in_words(seconds, words):
    assert formatting.duration(seconds) == words
