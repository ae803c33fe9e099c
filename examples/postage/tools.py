"""The post room's tools."""

from pathlib import Path
from typing import Any

from plangate.demo.store import transaction
from plangate.tools import BusinessError, Escalate, idempotency_key

POST_ROOM = Path(__file__).with_name("post_room.sql")
WAY = {
    "type": "object",
    "required": ["way"],
    "properties": {"way": {"title": "Tell them", "enum": ["By email", "On their next invoice"]}},
}


def edit_file(path: str, old_text: str, new_text: str) -> dict[str, Any]:
    with transaction(POST_ROOM) as room:
        query = "UPDATE files SET text = replace(text, ?1, ?2) WHERE path = ?3 AND instr(text, ?1)"
        if not room.execute(query, (old_text, new_text, path)).rowcount:
            raise BusinessError(f"{path} does not hold that text.")
    return {"path": path}


def refund_postage(order_id: str, amount: float, reason: str) -> dict[str, Any]:
    with transaction(POST_ROOM) as room:
        room.execute(
            "INSERT OR IGNORE INTO refunds VALUES (?, ?, ?)", (idempotency_key(), order_id, round(amount * 100))
        )
    return {"order_id": order_id, "refunded": amount}


def choose_way() -> None:
    raise Escalate("How should these customers hear of their refund?", answer_schema=WAY)


def tell_customers(way: str) -> dict[str, Any]:
    with transaction(POST_ROOM) as room:
        room.execute("INSERT OR IGNORE INTO notices VALUES (?, ?)", (idempotency_key(), way))
    return {"way": way}
