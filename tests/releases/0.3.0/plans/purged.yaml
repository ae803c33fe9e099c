plan_id: purged
goal: Refund order W1042 and tell Zoë
facts: {order: W1042}
success_checks:
  - {id: paid, check: steps.pay.status == "refunded"}
steps:
  - id: lookup
    tool: get_order
    args: {order: "${facts.order}"}
    checkpoint: {id: found, rules: [{id: total, check: output.total > 0}]}
  - id: pay
    tool: refund
    args: {order: "${facts.order}", amount: "${steps.lookup.total}"}
    compensate: {tool: charge, args: {amount: "${steps.lookup.total}"}}
  - {id: tell, tool: send_mail, args: {to: zoe@example.com}, depends_on: [pay]}
