"""The shop's tools. Those with effects store the idempotency key, so a repeated call does nothing twice."""

import sqlite3
from decimal import Decimal
from pathlib import Path
from typing import Any

from plangate.demo.store import linger, transaction
from plangate.tools import BusinessError, ToolResult, idempotency_key

SHOP = Path(__file__).with_name("shop.sql")


def get_order(order_id: str) -> dict[str, Any]:
    with transaction(SHOP) as shop:
        customer, lines = _order(shop, order_id)["customer"], _lines(shop, order_id)
        refundable = _refundable(shop, order_id)
    total = sum(line["quantity"] * line["cents"] for line in lines)
    return {
        "order_id": order_id,
        "customer": customer,
        "lines": [{"item": line["item"], "quantity": line["quantity"], "price": line["cents"] / 100} for line in lines],
        "total": total / 100,
        "refunded": (total - refundable) / 100,
        "refundable": refundable / 100,
    }


def track_parcel(order_id: str) -> dict[str, Any]:
    linger(1.5)
    with transaction(SHOP) as shop:
        return {"status": _order(shop, order_id)["parcel"]}


def get_damage_report(order_id: str) -> dict[str, Any]:
    linger(0.8)
    with transaction(SHOP) as shop:
        lines = _lines(shop, order_id)
    return {"damaged": [{"item": line["item"], "quantity": line["damaged"]} for line in lines if line["damaged"]]}


def price_damage(lines: list[dict[str, Any]], damaged: list[dict[str, Any]]) -> dict[str, Any]:
    linger(1)
    prices = {line["item"]: _cents(line["price"]) for line in lines}
    return {
        "amount": sum(prices[each["item"]] * each["quantity"] for each in damaged) / 100,
        "items": ", ".join(f"{each['quantity']} × {each['item']}" for each in damaged),
    }


def refund(order_id: str, amount: float, reason: str) -> ToolResult:
    key, cents = idempotency_key(), _cents(amount)
    with transaction(SHOP) as shop:
        if not shop.execute("SELECT 1 FROM refunds WHERE key = ?", [key]).fetchone():
            _order(shop, order_id)
            if not 0 < cents <= (left := _refundable(shop, order_id)):
                raise BusinessError(f"{order_id} has {left / 100:,.2f} left to refund.", code="not_refundable")
            shop.execute(
                "INSERT INTO refunds (key, order_id, cents, reason) VALUES (?, ?, ?, ?)", [key, order_id, cents, reason]
            )
        made = shop.execute("SELECT id, cents FROM refunds WHERE key = ?", [key]).fetchone()
    output = {"refund_id": made["id"], "amount": made["cents"] / 100, "status": "refunded"}
    return ToolResult(output, receipt={"refund_id": made["id"]})


def reverse_refund(refund_id: int) -> dict[str, Any]:
    with transaction(SHOP) as shop:
        if not shop.execute("UPDATE refunds SET reversed = 1 WHERE id = ?", [refund_id]).rowcount:
            raise BusinessError(f"There is no refund {refund_id}.", code="no_such_refund")
    return {"refund_id": refund_id, "status": "reversed"}


def email_customer(customer: str, subject: str, body: str) -> ToolResult:
    """Put a message in the shop's outbox, which nothing ever sends."""
    key = idempotency_key()
    with transaction(SHOP) as shop:
        shop.execute(
            "INSERT OR IGNORE INTO outbox (key, customer, subject, body) VALUES (?, ?, ?, ?)",
            [key, customer, subject, body],
        )
        (message_id,) = shop.execute("SELECT id FROM outbox WHERE key = ?", [key]).fetchone()
    return ToolResult({"status": "queued"}, receipt={"message_id": message_id})


def _order(shop: sqlite3.Connection, order_id: str) -> Any:
    if order := shop.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone():
        return order
    raise BusinessError(f"There is no order {order_id}.", code="no_such_order")


def _lines(shop: sqlite3.Connection, order_id: str) -> list[sqlite3.Row]:
    return shop.execute("SELECT * FROM lines WHERE order_id = ? ORDER BY rowid", [order_id]).fetchall()


def _refundable(shop: sqlite3.Connection, order_id: str) -> int:
    query = "SELECT total(cents) FROM refunds WHERE order_id = ? AND NOT reversed"
    (refunded,) = shop.execute(query, [order_id]).fetchone()
    return int(sum(line["quantity"] * line["cents"] for line in _lines(shop, order_id)) - refunded)


def _cents(amount: float) -> int:
    cents = Decimal(str(amount)) * 100
    if cents != int(cents):  # rounding would pay a sum that nobody approved
        raise BusinessError(f"{amount} is not a whole number of cents.", code="bad_amount")
    return int(cents)
