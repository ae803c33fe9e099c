plan_id: recall
goal: The lids of kettle batch K-7 come loose. Stop selling it, and refund everyone who bought one.
facts: {batch: K-7}
constraints:
  - {text: No refund is more than a kettle costs, tool: refund_recalled, check: args.amount <= 45}
success_checks:
  - {text: Every order has been refunded, check: size(steps.refunds.orders) == size(steps.orders.found)}
  - {text: None is left on sale, check: steps.stock.on_sale == 0}
steps:
  - id: orders
    tool: find_batch_orders
    args: {batch: "${facts.batch}"}
  - id: stock
    delegate: scripted-stock-helper
    objective: Take the batch off sale
    args: {batch: "${facts.batch}"}
    allowed_capabilities: [recall_stock]
  - id: refunds
    delegate: scripted-refund-helper
    objective: Refund each of these orders in full
    args: {orders: "${steps.orders.found}"}
    allowed_capabilities: [recall_refunds]
