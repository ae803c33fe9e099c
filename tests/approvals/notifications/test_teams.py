"""Who hears of a team's plan."""

from tests.approvals.notifications.support import chat, events, hook, needs
from tests.support.api import pay, step

FINANCE = {"agent": {"seen_by": ["finance"]}}


def test_a_receiver_hears_only_if_it_is_named_for_the_team(api, outside, later):
    notify = [hook(outside, f"/{group}", group=group, closed=True) for group in ("finance", "legal", None)]
    api.apply_policy(agents=FINANCE, notify=[*notify, chat(outside)])
    plan = api.submit([pay("a")])
    api.submit([step("a")])
    later()
    plan.post("/cancel")
    later(3600), later()
    assert sorted(events(outside, "/finance")) == [["gate.closed"], ["gate.opened"], ["plan.stuck"]]
    assert [outside.calls_to(path) for path in ("/legal", "/None", "/chat")] == [[], [], []]


def test_mail_goes_to_the_team_and_to_those_whom_a_rule_asks(api, mailbox, subscribe, later):
    api.add_user("lawyer", "reviewer", ["legal"])
    subscribe("lawyer", "reviewer", "finance-1")
    api.apply_policy(agents=FINANCE)
    api.submit([pay("a")]), api.submit([step("a")])
    later(), later(3600), later()
    assert set(mailbox.take()) == {"finance-1"}
    api.apply_policy(agents=FINANCE, rules=[{**needs("legal")[0], "when": "args.amount > 5"}])
    api.submit([pay("a", 6), pay("b", 7)])
    later()
    assert "/plans/" not in mailbox.mails[0].get_body(["plain"]).get_content()
    assert mailbox.take() == ["lawyer"]
