plan_id: refund-A-1042
goal: Refund the broken items in order A-1042 and tell the customer
facts: {order: A-1042}
assumptions:
  card: The card that paid for the order is still open
choices:
  - {chosen: Refund the broken items, over: [Send replacements], why: The customer asked for their money back}
success_checks:
  - {id: paid, text: The money went back, check: steps.refund.status == "refunded", source: user}
  - {id: told, text: The customer was told, check: steps.email.status == "queued"}
budget: {max_cost: 12}
steps:
  - id: order
    objective: Look up what was bought, and at what price
    tool: get_order
    args: {order_id: "${facts.order}"}
    estimate: 0.2s
  - id: damage
    objective: Read which items the customer reported as broken
    tool: get_damage_report
    args: {order_id: "${facts.order}"}
    estimate: 1s
  - id: parcel
    objective: Confirm with the carrier that the parcel arrived
    tool: track_parcel
    args: {order_id: "${facts.order}"}
    checkpoint:
      id: delivered
      rules: [{id: delivered, text: The parcel was delivered, check: output.status == "delivered"}]
    on_failure: abort
    estimate: 2s
  - id: price
    objective: Work out what the broken items cost
    tool: price_damage
    args: {lines: "${steps.order.lines}", damaged: "${steps.damage.damaged}"}
    depends_on: [{step: parcel, kind: control}]
    estimate: 1s
  - id: refund
    objective: Pay back the price of the broken items
    non_goals: [Do not refund the items that arrived whole]
    covers: [paid]
    tool: refund
    args:
      order_id: ${facts.order}
      amount: ${steps.price.amount}
      reason: "Arrived broken: ${steps.price.items}"
    assumes: [card]
    compensate: {tool: reverse_refund, args: {refund_id: "${steps.refund.refund_id}"}}
    estimate: 0.5s
  - id: email
    objective: Tell the customer what was refunded
    covers: [told]
    tool: email_customer
    args:
      customer: ${steps.order.customer}
      subject: Your refund for order ${facts.order}
      body: We are sorry about the damage. We have refunded ${steps.refund.amount} dollars to your card.
    estimate: 0.5s
