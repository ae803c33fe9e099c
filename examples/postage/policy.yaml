# The post room of an invented shop.
tools:
  edit_file:
    risk: high
    description: Replace a passage in one of the shop's source files.
    capabilities: [post_room]
    summary: "Edit {path}"
    formats: {old_text: {before: new_text}}
    run: {python: "plangate.examples.postage.tools:edit_file"}
  refund_postage:
    risk: high
    description: Pay an order's postage back.
    capabilities: [post_room]
    idempotent: true
    summary: "Refund ${amount:,.2f} of postage on order {order_id}"
    formats: {amount: {money: USD}}
    allowances: {max_calls: 50, expires: 2h}
    run: {python: "plangate.examples.postage.tools:refund_postage"}
  choose_way:
    risk: read
    description: Ask a person how customers should be told.
    capabilities: [post_room]
    run: {python: "plangate.examples.postage.tools:choose_way"}
  tell_customers:
    risk: write
    capabilities: [post_room]
    idempotent: true
    run: {python: "plangate.examples.postage.tools:tell_customers"}

agents:
  scripted-post-agent: {capabilities: [post_room], review: never}
