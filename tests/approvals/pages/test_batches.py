"""Similar calls in one table, and the form of an answer."""

import re
from random import Random

import pytest
from django.utils.html import strip_tags

from plans.core.analysis.outliers import outlier_indexes
from tests.support.api import step


def refunds(api, amounts, **more):
    calls = [{"order": 1000 + n, "amount": amount, "reason": "Late", **more} for n, amount in enumerate(amounts)]
    return [step(f"r{n}{''.join(more.values())}", "pay", args=args) for n, args in enumerate(calls)]


def test_sixty_refunds_are_one_table_with_the_odd_one_first(api):
    plan, client = api.submit(refunds(api, [4.99] * 40 + [499] + [4.99] * 19)), api.signed_in("reviewer")
    html = client.get(f"/plans/{plan.id}/gates/").content.decode()
    lines = [" ".join(strip_tags(row).split()) for row in re.findall(r"<tr.*?</tr>", html, re.DOTALL)]
    assert (len(lines), html.count("Late"), html.count('class="changed odd"')) == (62, 1, 1)
    assert (lines[1].startswith("Odd 4991040"), lines[-1]) == (True, "793.41Total")
    seen = dict(re.findall(r'name="(seen-\d+)" value="(\w+)"', html))
    odd, stale, *ordinary = (name.removeprefix("seen-") for name in seen)
    posted = {**seen, f"seen-{stale}": "0" * 64, "gate": [stale, *ordinary], f"comment-{ordinary[0]}": "Checked"}
    client.post(f"/plans/{plan.id}/gates/approve/", posted)
    assert {str(gate["id"]) for gate in plan.gates()} == {odd, stale}
    assert [event["data"]["comment"] for event in plan.events("gate.decided")] == ["Checked", *[""] * 57]


def test_currencies_are_kept_apart_and_a_flagged_call_stands_alone(api):
    plan = api.submit([*refunds(api, [5] * 5, currency="EUR"), *refunds(api, [5] * 4, currency="JPY")])
    plan.post("/triggers", {"reason": "new_information", "evidence": "Disputed", "steps": ["r0EUR"]}, 201)
    html = api.signed_in("reviewer").get(f"/plans/{plan.id}/gates/").content.decode()
    assert (html.count("4 calls to"), html.count("<article")) == (2, 1)


@pytest.mark.parametrize(
    ("column", "is_amount", "odd"),
    [
        ([5, 6, 4, -5], True, {3}),
        ([5, 6, 4, "5"], True, {3}),
        ([1, 10, 20, 40, 80, 9000], True, {5}),
        ([10, 20, 30, 40], True, set()),
        (["shop"] * 4 + ["sh0p"], False, {4}),
        (list("abcde"), False, set()),
    ],
)
def test_what_counts_as_odd(column, is_amount, odd):
    assert outlier_indexes(column, is_amount=is_amount) == odd


def answer(api, gate, **fields):
    posted = {
        "digest": gate["digest"],
        "decision": "approve",
        **{f"answer{key}": value for key, value in fields.items()},
    }
    return api.signed_in("reviewer").post(f"/gates/{gate['id']}/decide/", posted)


def test_a_choice_becomes_the_steps_output(api):
    plan = api.submit([step("a")])
    plan.fail(plan.claim("a"), "escalate", choices=["<Post>", 42])
    gate = plan.gate("a", "question")
    assert "&lt;Post&gt;</label>" in api.signed_in("reviewer").get(f"/gates/{gate['id']}/").content.decode()
    answer(api, gate, **{"": "[42]"})
    assert plan.step("a")["output"] == 42


def test_a_doubt_asks_for_what_later_steps_need_and_keeps_what_was_typed(api):
    plan = api.submit([step("a", "write"), step("b", args={"id": "${steps.a.id}", "fee": "${steps.a.fee}"})])
    plan.fail(plan.claim("a"), "unknown")
    gate = plan.gate("a", "in_doubt")
    refused = answer(api, gate, **{"-id": "re_42"})
    assert (refused.status_code, b'value="re_42"' in refused.content, plan.gate("a", "in_doubt")["id"]) == (
        422,
        True,
        gate["id"],
    )
    answer(api, gate, **{"-id": "re_42", "-fee": "0.3"})
    assert plan.claim("b")["args"] == {"id": "re_42", "fee": 0.3}


def usual_call(random, number, varies):
    """Some of its values are the same in every call, and those that `varies` names are not."""

    def value(name, fixed, varied):
        return varied if name in varies else fixed

    return {
        "order": f"W{1000 + number}",
        "amount": value("amount", 140.0, round(random.uniform(120, 160), 2)),
        "currency": "USD",
        "to": value("to", "desk@example.com", f"buyer{number}@example.com"),
        "payment": {
            "fee": value("fee", 4.99, random.choice([4.99, 5.99])),
            "card": value("card", "visa", f"c{number}"),
        },
        **{name: f"{name}-{number}" for name in "abcd" if name in varies},
    }


PLANTED = {
    "an amount": lambda call: call | {"amount": 350.0},
    "a sign": lambda call: call | {"amount": -call["amount"]},
    "a number as text": lambda call: call | {"amount": "499.00"},
    "a nested amount": lambda call: call | {"payment": call["payment"] | {"fee": 499}},
    "a currency": lambda call: call | {"currency": "EUR"},
    "a host": lambda call: call | {"to": "desk@example.net"},
    "an id's form": lambda call: call | {"order": "../W1"},
    "an extra argument": lambda call: call | {"force": True},
    "a missing argument": lambda call: {name: value for name, value in call.items() if name != "to"},
    "a rule": lambda call: call | {"order": "W666"},
}


@pytest.mark.parametrize("kind", PLANTED)
def test_one_planted_difference_comes_first_and_is_not_ticked_with_the_rest(api, kind):
    random = Random(kind)
    varies = random.sample(["amount", "to", "fee", "card", *"abcd"], random.choice([0, 3, 8]))
    rule = {"id": "watched", "tool": "send", "when": "args.order == 'W666'", "require": {}}
    api.apply_policy(tools={"send": {"risk": "high"}}, rules=[rule])
    calls, planted = [usual_call(random, number, varies) for number in range(20)], random.randrange(20)
    calls[planted] = PLANTED[kind](calls[planted])
    plan = api.submit([step(f"s{n}", "send", args=args) for n, args in enumerate(calls)])
    html = api.signed_in("reviewer").get(f"/plans/{plan.id}/gates/").text
    rows = re.findall(r'<tr( class="changed odd")?>\s*<td class="tickbox">.*?id="tick-(\d+)"', html)
    assert len(rows) == 20
    assert [int(gate) for is_odd, gate in rows if is_odd] == [plan.gate(f"s{planted}")["id"]] == [int(rows[0][1])]
