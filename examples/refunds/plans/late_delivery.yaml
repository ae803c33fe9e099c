# The agent's figure is too generous, and the reviewer edits it before approving.
plan_id: late-A-1036
goal: Make up for the late delivery of order A-1036
facts: {order: A-1036}
success_checks:
  - {id: paid, text: The money went back, check: steps.refund.status == "refunded"}
steps:
  - id: refund
    objective: Pay back half of the price
    tool: refund
    args: {order_id: "${facts.order}", amount: 120, reason: Delivered a week late}
