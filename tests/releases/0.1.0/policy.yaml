review: never
tools:
  get_order: {risk: read, cost: 0.1}
  send_mail: {risk: write}
  charge: {risk: high, capabilities: [payments]}
  refund:
    risk: high
    capabilities: [payments]
    summary: "Refund {amount:,.2f} on order {order}"
    args_schema: {type: object, required: [amount, order]}
rules:
  # No gate may expire while the fixtures are in use.
  - {id: payments, capability: payments, sum: args.amount, window: 24h, require: {group: finance, expires: 36500d}}
