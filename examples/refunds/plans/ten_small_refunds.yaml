# Each refund is small enough to need nobody. The ninth takes the total past $500, and waits for finance.
plan_id: goodwill-A-1038
goal: Give $60 back on each of the ten chairs in order A-1038
facts: {order: A-1038}
success_checks:
  - {id: paid, text: All ten went back, check: 'steps.all(id, steps[id].status == "refunded")'}
steps:
  - {id: chair-1, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 1}}
  - {id: chair-2, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 2}}
  - {id: chair-3, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 3}}
  - {id: chair-4, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 4}}
  - {id: chair-5, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 5}}
  - {id: chair-6, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 6}}
  - {id: chair-7, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 7}}
  - {id: chair-8, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 8}}
  - {id: chair-9, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 9}}
  - {id: chair-10, tool: goodwill_refund, args: {order_id: "${facts.order}", amount: 60, reason: Chair 10}}
