"""The figures with which Insights leads."""

from tests.support.allowances import STANDING, let_through, payments, terms, tools
from tests.support.api import step
from tests.support.pages import words


def test_questions_per_hundred_calls_and_the_share_that_changed_anything(api):
    api.apply_policy(tools=tools(allowances=STANDING))
    plan = payments(api, 60, 70, 80, 90)
    plan.decide(plan.gate("s0"), allow=[terms(standing=True)])
    plan.decide(plan.edit(plan.gate("s1"), {"amount": 65}))
    plan.decide(plan.gate("s2"), "reject")
    assert let_through(payments(api, 1, 2, 3)) == [1, 2, 3]
    api.submit([step("a")]).run("a")
    figures = api.call("viewer", "GET", "/insights")["figures"]
    assert [figures["questions"][key] for key in ("value", "part", "whole")] == [50, 4, 8]
    assert [figures["changed"][key] for key in ("part", "whole")] == [2, 3]
    page = words(api.signed_in("viewer").get("/insights/"))
    assert page.index("Questions per hundred calls 50.0 4 for 8 calls") < page.index("Plan completion")
