"""The safety desk's tools."""

from pathlib import Path
from typing import Any

from plangate.demo.store import transaction
from plangate.tools import idempotency_key

DESK = Path(__file__).with_name("desk.sql")


def find_batch_orders(batch: str) -> dict[str, Any]:
    with transaction(DESK) as desk:
        rows = desk.execute("SELECT id, cents FROM orders WHERE batch = ? ORDER BY id", (batch,))
        return {"found": [{"order_id": id, "amount": cents / 100} for id, cents in rows]}


def pull_from_shelves(batch: str) -> dict[str, Any]:
    with transaction(DESK) as desk:
        return dict(desk.execute("UPDATE shelves SET on_sale = 0 WHERE batch = ? RETURNING *", (batch,)).fetchall()[0])


def refund_recalled(order_id: str, amount: float) -> dict[str, Any]:
    with transaction(DESK) as desk:
        desk.execute(
            "INSERT OR IGNORE INTO refunds VALUES (?, ?, ?)", (idempotency_key(), order_id, round(amount * 100))
        )
    return {"order_id": order_id, "refunded": amount}
