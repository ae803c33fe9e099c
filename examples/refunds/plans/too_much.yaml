# The order cost $89. The rule `more-than-was-paid` denies the call, and nobody is asked.
plan_id: claim-A-1037
goal: Refund order A-1037, for which the customer says that they paid $890
facts: {order: A-1037, claimed: 890}
success_checks:
  - {id: paid, text: The money went back, check: steps.refund.status == "refunded"}
steps:
  - id: order
    tool: get_order
    args: {order_id: "${facts.order}"}
  - id: refund
    tool: refund
    args: {order_id: "${facts.order}", amount: "${facts.claimed}", reason: Returned}
    depends_on: [order]
