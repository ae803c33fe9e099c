# The safety desk of an invented shop.
tools:
  find_batch_orders:
    risk: read
    capabilities: [recall_orders]
    run: {python: "plangate.examples.recall.tools:find_batch_orders"}
  pull_from_shelves:
    risk: write
    capabilities: [recall_stock]
    idempotent: true
    summary: "Take batch {batch} off sale"
    run: {python: "plangate.examples.recall.tools:pull_from_shelves"}
  refund_recalled:
    risk: write
    description: Pay a recalled order back in full.
    capabilities: [recall_refunds]
    idempotent: true
    summary: "Refund ${amount:,.2f} on recalled order {order_id}"
    formats: {amount: {money: USD}}
    run: {python: "plangate.examples.recall.tools:refund_recalled"}

rules:
  - id: recall-total
    text: A recall that pays out more than $100 needs a person.
    agent: scripted-recall-lead
    tool: refund_recalled
    sum: args.amount
    when: total > 100
    require: {}

agents:
  scripted-recall-lead:
    capabilities: [recall_orders, recall_stock, recall_refunds]
    delegates_to: [scripted-stock-helper, scripted-refund-helper]
    review: never
  scripted-stock-helper: {capabilities: [recall_stock], delegated_only: true, review: never}
  scripted-refund-helper: {capabilities: [recall_refunds], delegated_only: true, review: never}
