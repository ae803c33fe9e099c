# Refunds at an invented shop.
review: always
self_approval: deny

tools:
  get_order:
    risk: read
    description: An order, its lines, and how much of it can still be refunded.
    capabilities: [orders]
    cost: 1
    run: {python: "plangate.examples.refunds.tools:get_order"}
  track_parcel:
    risk: read
    description: Where the carrier says that an order's parcel is.
    capabilities: [orders]
    cost: 1
    run: {python: "plangate.examples.refunds.tools:track_parcel"}
  get_damage_report:
    risk: read
    description: The items that the customer reported as damaged.
    capabilities: [orders]
    cost: 1
    run: {python: "plangate.examples.refunds.tools:get_damage_report"}
  price_damage:
    risk: read
    description: What the customer paid for the damaged items.
    capabilities: [orders]
    cost: 1
    run: {python: "plangate.examples.refunds.tools:price_damage"}

  refund:
    risk: high
    description: Pay money back to the card that paid for an order.
    capabilities: [payments]
    cost: 2
    idempotent: true
    resources: ["order:{order_id}"]
    summary: "Refund ${amount:,.2f} on order {order_id}"
    context:
      order: {tool: get_order, args: {order_id: "${args.order_id}"}}
    show:
      Customer: context.order.customer
      Order total: context.order.total
      Refunded so far: context.order.refunded
    args_schema:
      type: object
      required: [order_id, amount, reason]
      additionalProperties: false
      properties:
        order_id: {type: string}
        amount: {type: number, exclusiveMinimum: 0, description: In dollars}
        reason: {type: string, description: The customer sees this on their statement}
    formats: {amount: {money: USD}}
    editable: [amount, reason]
    allowances: {max_calls: 200, expires: 8h}
    run: {python: "plangate.examples.refunds.tools:refund"}
  goodwill_refund:
    risk: write # so no person is asked, until a rule below says so
    description: Pay back a small sum as an apology.
    capabilities: [payments]
    cost: 2
    idempotent: true
    resources: ["order:{order_id}"]
    summary: "Refund ${amount:,.2f} as goodwill on order {order_id}"
    context:
      order: {tool: get_order, args: {order_id: "${args.order_id}"}}
    show:
      Customer: context.order.customer
      Order total: context.order.total
    args_schema:
      type: object
      required: [order_id, amount]
      additionalProperties: false
      properties:
        order_id: {type: string}
        amount: {type: number, exclusiveMinimum: 0, maximum: 60}
        reason: {type: string, default: Goodwill}
    formats: {amount: {money: USD}}
    editable: [amount]
    run: {python: "plangate.examples.refunds.tools:refund"}
  reverse_refund:
    risk: high
    description: Take a refund back.
    capabilities: [reversals]
    idempotent: true
    summary: "Take back refund {refund_id}"
    run: {python: "plangate.examples.refunds.tools:reverse_refund"}
  email_customer:
    risk: write
    description: Put a message in the shop's outbox.
    capabilities: [mail]
    cost: 1
    idempotent: true
    summary: "Email {customer}: {subject}"
    run: {python: "plangate.examples.refunds.tools:email_customer"}

rules:
  - id: more-than-was-paid
    capability: payments
    when: args.amount > context.order.refundable
    deny: The order has less than that left to refund
  - id: routine-refunds
    text: A refund of up to $500 needs one reviewer, within two days
    tool: refund
    except_agent: [scripted-chat-agent] # its refunds need one reviewer too, and may wait a week
    when: args.amount <= 500
    require: {expires: 2d, allowances: true}
  - id: large-refunds
    text: More than $500 to one customer in a day needs two people from finance
    capability: payments
    sum: args.amount
    window: 24h
    per: context.order.customer
    when: total > 500
    require: {group: finance, quorum: 2}

agents:
  scripted-chat-agent: {capabilities: [orders, payments], review: never}
  scripted-support-agent: {capabilities: [orders, payments, reversals, mail]}
  scripted-billing-agent: {capabilities: [orders, payments], review: never} # the rules alone hold it
