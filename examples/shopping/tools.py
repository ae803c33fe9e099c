"""The shopping assistant's tools."""

from datetime import date, timedelta
from pathlib import Path
from typing import Any

from plangate.demo.store import linger, transaction
from plangate.tools import BusinessError, Escalate, ToolResult, idempotency_key

CATALOGUE = Path(__file__).with_name("catalogue.sql")
LARGEST_INDEXED_SIZE = 32


def confirm_size(customer: str, stated: int | None = None) -> dict[str, Any]:
    if stated is not None:
        return {"size": stated}
    with transaction(CATALOGUE) as shop:
        known = shop.execute("SELECT last_size FROM customers WHERE id = ?", [customer]).fetchone()
    hint = f" Their last order was a {known['last_size']}, which is only a guess now." if known else ""
    raise Escalate(f"Which waist size does {customer} need, from 28 to 38?{hint}", code="size_unconfirmed")


def search_index(size: int) -> dict[str, Any]:
    if size > LARGEST_INDEXED_SIZE:
        raise BusinessError(f"The index covers sizes up to {LARGEST_INDEXED_SIZE}.", code="not_indexed")
    return search_warehouse(size)


def search_warehouse(size: int) -> dict[str, Any]:
    linger(0.5)
    with transaction(CATALOGUE) as shop:
        found = shop.execute("SELECT sku FROM trousers WHERE ? BETWEEN smallest AND largest ORDER BY sku", [size])
        return {"skus": [row["sku"] for row in found]}


def look_up_price(sku: str) -> dict[str, Any]:
    linger(0.5)
    item = _item(sku)
    return {field: item[field] for field in ("sku", "brand", "name", "price")}


def quote_delivery(sku: str, ordered_on: str) -> dict[str, Any]:
    linger(0.8)
    return {"sku": sku, "arrives": str(date.fromisoformat(ordered_on) + timedelta(days=_item(sku)["days"]))}


def make_offer(item: dict[str, Any], quote: dict[str, Any]) -> dict[str, Any]:
    return item | {"arrives": quote["arrives"]}


def place_order(customer: str, sku: str, size: int, price: float) -> ToolResult:
    key, item = idempotency_key(), _item(sku)
    if price != item["price"] or not item["smallest"] <= size <= item["largest"]:
        raise BusinessError(f"{sku} is not sold in size {size} for {price}.", code="no_such_offer")
    with transaction(CATALOGUE) as shop:
        shop.execute(
            "INSERT OR IGNORE INTO purchases (key, customer, sku, size, price) VALUES (?, ?, ?, ?, ?)",
            [key, customer, sku, size, price],
        )
        (purchase_id,) = shop.execute("SELECT id FROM purchases WHERE key = ?", [key]).fetchone()
    return ToolResult({"status": "ordered"}, receipt={"purchase_id": purchase_id})


def _item(sku: str) -> Any:
    with transaction(CATALOGUE) as shop:
        if item := shop.execute("SELECT * FROM trousers WHERE sku = ?", [sku]).fetchone():
            return item
    raise BusinessError(f"There is no item {sku}.", code="no_such_item")
