"""A shop's support agent, which reads an order and then asks about a refund."""

import itertools

from tests.support.api import PlanDriver

ORDER = {
    "order_id": "W1042",
    "state": "delivered",
    "address": "1 Elm Street",
    "items": [{"name": "Kettle", "price": 89, "sku": "K-1"}, {"name": "Espresso machine", "price": 285, "sku": "E-7"}],
}
LOOKUP = {"order": {"tool": "get_order", "args": {"order_id": "${args.order_id}"}}}
TOOLS = {
    **{name: {"risk": "read"} for name in ("get_order", "get_customer", "fetch")},
    "refund": {"risk": "high"},
    "move": {"risk": "high", "context": LOOKUP},
    "cancel": {"risk": "write", "repeatable": True, "context": LOOKUP},
    "mail": {"risk": "write", "repeatable": True},
}
RULES = [
    {"id": "sent", "tool": "cancel", "when": 'context.order.state == "delivered"', "deny": "It has been delivered"},
    {"id": "strangers", "tool": "mail", "when": '!comes_from(args.to, ["user", "get_cust*"])', "require": {}},
]
_numbers = itertools.count(1)


def user(text, role="user"):
    return {"id": f"m{next(_numbers)}", "role": role, "text": text}


class Talk(PlanDriver):
    def __init__(self, api, owner="agent"):
        super().__init__(api, f"talk-{next(_numbers)}", owner)

    def ask(self, tool, args, status=200, headers=None, **fields):
        body = {"plan_id": self.id, "call_id": f"c{next(_numbers)}", "tool": tool, "args": args, **fields}
        return self.api.call(self.owner, "POST", "/calls", body, status, headers)

    def report(self, answer, output=None):
        assert answer["state"] == "run", answer
        body = {"status": "succeeded", "output": output}
        self.api.call(self.owner, "POST", f"/attempts/{answer['attempt_id']}/result", body)
        return answer

    def make(self, tool, args, output=None, **fields):
        return self.report(self.ask(tool, args, **fields), output)

    def say(self, *messages, status=200, **fields):
        return self.post("/messages", {"messages": list(messages), **fields}, status)

    def kettle(self, amount=285.0):
        """The gate of a refund, which is for the wrong item unless the amount is 89."""
        said = [user("Which order is it?", "assistant"), user("W1042. The kettle leaks. <b>I keep the rest.</b>")]
        self.make("get_order", {"order_id": "W1042"}, ORDER, messages=said)
        return self.ask("refund", {"order_id": "W1042", "amount": amount, "iban": "XX00 1234"})["gate"]
