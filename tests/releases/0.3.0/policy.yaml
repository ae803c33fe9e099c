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
  deploy: {risk: high, secret: [key], allowances: {max_calls: 5, expires: 36500d}}
  wire: {risk: high}
  tip: {risk: high, spot_check: 1, allowances: {max_calls: 5, expires: 36500d, standing: 36500d}}
values:
  tip_limit: {value: 50, min: 0, max: 100, set_by: finance}
rules:
  # No gate may expire while the fixtures are in use.
  - {id: payments, capability: payments, sum: args.amount, window: 24h, require: {group: finance, expires: 36500d}}
  - {id: deploys, tool: deploy, require: {allowances: true, expires: 36500d}}
  - {id: wires, tool: wire, require: {via: [passkey], expires: 36500d}}
  - id: tips
    tool: tip
    when: args.amount > values.tip_limit
    require: {group: cover, expires: 36500d, escalate: [{after: 36000d, group: finance}, {after: 36400d, group: legal}]}
