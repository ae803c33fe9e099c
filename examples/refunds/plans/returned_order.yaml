# Over $500, so the rule `large-refunds` asks for two people from finance.
plan_id: return-A-1043
goal: Refund order A-1043 in full, now that it has been returned
facts: {order: A-1043}
success_checks:
  - {id: paid, text: The money went back, check: steps.refund.status == "refunded"}
steps:
  - id: order
    tool: get_order
    args: {order_id: "${facts.order}"}
  - id: refund
    objective: Pay back all that is left of the order
    tool: refund
    args: {order_id: "${facts.order}", amount: "${steps.order.refundable}", reason: Returned}
