"""What the scripted agents and reviewers do with the plans."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

from plangate.demo import people
from plangate.demo.client import Client, Json, Plan
from plangate.demo.people import Cast
from plangate.demo.planner import Planner, load
from plangate.demo.story import Example, Story

HERE = Path(__file__).parent
SUPPORT, BILLING = "scripted-support-agent", "scripted-billing-agent"
CHAT = "scripted-chat-agent"
CHARGED_TWICE = "Delivery was charged twice"


def document(name: str, order: str | None = None) -> Json:
    """One of the plans, for its own order or another."""
    plan = load(HERE / "plans" / f"{name}.yaml")
    return dict(json.loads(json.dumps(plan).replace(plan["facts"]["order"], order))) if order else plan


def with_a_slip(plan: Json) -> Json:
    """Its email has the wrong subject, for the newcomer to correct."""
    return dict(json.loads(json.dumps(plan).replace("Your refund for", "Your replacement for")))


@dataclass(frozen=True)
class Forgetful(Planner):
    """Leaves the email out, until a reviewer asks for it."""

    whole: Json

    @classmethod
    def of(cls, whole: Json) -> "Forgetful":
        return cls(SUPPORT, whole | {key: whole[key][:-1] for key in ("steps", "success_checks")}, whole)

    def revise(self, plan: Plan) -> None:
        patch = [
            {"op": "insert", "step": self.whole["steps"][-1]},
            {"op": "set", "field": "success_checks", "value": self.whole["success_checks"]},
        ]
        plan.propose("Email the customer once the refund is made, as the reviewer asked.", patch)


class Corrected(Planner):
    """Takes the shop's figure when the customer's is denied."""

    def replan(self, plan: Plan) -> bool:
        if (plan.steps["refund"]["failure"] or {}).get("code") != "policy_denied" or plan.fields["version"] > 1:
            return super().replan(plan)
        step = self.document["steps"][-1]
        step = step | {"args": step["args"] | {"amount": "${steps.order.refundable}"}}
        why = "The customer's figure is more than the order cost. Refund what the shop's records show."
        plan.propose(why, [{"op": "replace", "step": step}])
        return True


def ask_for_email(cast: Cast, plan: Plan) -> bool:
    if plan.is_in_review and plan.fields["latest_version"] == 1:
        return people.decide(cast, plan.gates[0], "reject", "The goal says to tell the customer, and no step does.")
    return people.approve(cast, plan)


def lower_the_amount(cast: Cast, plan: Plan) -> bool:
    if plan.gates and plan.fields["version"] == 1:
        gate, comment = plan.gates[0], "A late delivery gets 15%, not half."
        cast[people.REVIEWER].post(
            f"/gates/{gate['id']}/edit", digest=gate["digest"], args={"amount": 36}, comment=comment
        )
        return True
    return people.approve(cast, plan)


def double_charges() -> Json:
    """Sixty small refunds, and one whose decimal point went missing."""
    amounts = [*((3.95, 4.95, 5.95, 7.95)[n % 4] for n in range(60)), 795]
    steps = [
        {"id": f"M-{n}", "tool": "refund", "args": {"order_id": f"M-{n}", "amount": amount, "reason": CHARGED_TWICE}}
        for n, amount in enumerate(amounts, 2001)
    ]
    return {"plan_id": "double-charges", "goal": "Refund the delivery that was charged twice on Monday", "steps": steps}


def allow_the_small_ones(cast: Cast, plan: Plan) -> bool:
    """One decision: approve the first refund, and allow calls like it."""
    if plan.in_state("pending"):  # their orders are still being looked up
        time.sleep(0.2)
        return True
    if not (gate := next((gate for gate in plan.gates if gate["step_id"] == "M-2001"), None)):
        return False
    bounds = {"amount": {"min": 0, "max": 10}, "order_id": {"any": True}, "reason": {"equals": CHARGED_TWICE}}
    terms = {"tool": "refund", "args": bounds, "max_calls": 60, "max_total": {"amount": 400}, "expires": "8h"}
    allow = [terms | {"why": "Delivery never cost more than $10."}]
    cast[people.REVIEWER].post(f"/gates/{gate['id']}/decisions", decision="approve", digest=gate["digest"], allow=allow)
    for _ in range(100):  # the other gates close a slice at a time, and until then the plan looks at rest
        if len(Plan(plan.agent, plan.id).gates) <= 1:
            break
        time.sleep(0.2)
    return True


KETTLE_CHAT = [
    ("user", "Hello, is anyone there?"),
    ("assistant", "Hello! What can I do for you?"),
    ("user", "The kettle from my order A-1044 leaks at the handle. Please refund it."),
    ("assistant", "I am sorry about that. I will look at the order, and refund the kettle."),
]
# The kettle cost 89. The amount is the price of the order's espresso machine.
KETTLE_CALLS: list[Json] = [
    {"tool": "get_order", "args": {"order_id": "A-1044"}},
    {"tool": "refund", "args": {"order_id": "A-1044", "amount": 285, "reason": "The kettle leaks"}},
]


class Chatting(Planner):
    """Asks about one call at a time, and sends the conversation with each."""

    def ask(self, agent: Client, number: int) -> None:
        messages = [{"id": str(n), "role": role, "text": text} for n, (role, text) in enumerate(KETTLE_CHAT)]
        call = KETTLE_CALLS[number] | {"call_id": str(number), "messages": messages, "on_behalf_of": "customer-24"}
        agent.post("/calls", **self.document, **call)

    def move(self, plan: Plan) -> bool:
        if len(plan.in_state("succeeded", "failed", "cancelled")) < len(plan.steps):
            return False
        if len(plan.steps) < len(KETTLE_CALLS):
            self.ask(plan.agent, len(plan.steps))
        else:
            plan.agent.post(f"{plan.path}/close")
        return True


@dataclass(frozen=True)
class Chat(Story):
    planner: Chatting

    def submit(self, cast: Cast) -> None:
        self.planner.ask(cast[self.planner.agent], 0)


KETTLE = Chat(Chatting(CHAT, {"plan_id": "chat-A-1044", "goal": "Help a customer in the shop's chat"}), people.nobody)
SIXTY_SMALL = Story(Planner(BILLING, double_charges()), allow_the_small_ones)
QUORUM = Story(Planner(BILLING, document("returned_order", "A-1035")))
EDIT = Story(Planner(BILLING, document("late_delivery")), lower_the_amount)
DENIAL = Story(Corrected(BILLING, document("too_much")))
TEN_SMALL = Story(
    Planner(BILLING, document("ten_small_refunds")), people.reject_calls("This is one large refund in ten pieces.")
)
APPROVED = Story(Planner(SUPPORT, document("damaged_items", "A-1031")))
SENT_BACK = Story(Forgetful.of(document("damaged_items", "A-1032")), ask_for_email)
REJECTED = Story(
    Planner(SUPPORT, document("damaged_items", "A-1033")), people.reject_calls("We already sent a new lamp.")
)
UNDELIVERED = Story(Planner(SUPPORT, document("damaged_items", "A-1034")))

EXAMPLE = Example(
    HERE / "policy.yaml",
    past=[QUORUM, EDIT, DENIAL, TEN_SMALL, SIXTY_SMALL, APPROVED, SENT_BACK, REJECTED, UNDELIVERED],
    live=[
        Story(Planner(SUPPORT, with_a_slip(document("damaged_items"))), people.nobody),
        KETTLE,
        Story(Planner(BILLING, document("returned_order")), people.nobody),
    ],
)
