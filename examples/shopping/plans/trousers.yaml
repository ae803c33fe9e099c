plan_id: trousers
goal: Recommend at most three pairs of trousers in the right size, for up to $80, that arrive by 8 March, and order the best
facts: {customer: customer-17, max_price: 80, ordered_on: 2030-03-04, needed_by: 2030-03-08}
assumptions:
  size: The customer still wears the size that they last ordered
success_checks:
  - {id: few, text: At most three pairs are recommended, check: size(steps.rank.picks) <= 3, source: user}
  - id: suitable
    text: Each is within the price and arrives in time
    each: steps.rank.picks
    check: item.price <= facts.max_price && item.arrives <= facts.needed_by
    source: user
  - {id: ordered, text: The best pair is ordered, check: steps.order.status == "ordered"}
budget: {max_cost: 24}
steps:
  - id: size
    objective: Confirm the size, and ask if it is only assumed
    tool: confirm_size
    args: {customer: "${facts.customer}"}
    assumes: [size]
  - id: search
    objective: Find trousers in that size
    tool: search_index
    args: {size: "${steps.size.size}"}
    on_failure: retry_or_alternative
    alternative: {tool: search_warehouse, args: {size: "${steps.size.size}"}}

  - id: price-1
    tool: look_up_price
    args: {sku: "${steps.search.skus[0]}"}
  - id: delivery-1
    tool: quote_delivery
    args: {sku: "${steps.search.skus[0]}", ordered_on: "${facts.ordered_on}"}
  - id: offer-1
    objective: Check the candidate against the price and the date
    tool: make_offer
    args: {item: "${steps.price-1}", quote: "${steps.delivery-1}"}
    checkpoint:
      id: suitable
      rules:
        - {id: affordable, each: "[output]", check: item.price <= facts.max_price}
        - {id: in-time, each: "[output]", check: item.arrives <= facts.needed_by}
      suggested_action: replace_candidate

  - id: price-2
    tool: look_up_price
    args: {sku: "${steps.search.skus[1]}"}
  - id: delivery-2
    tool: quote_delivery
    args: {sku: "${steps.search.skus[1]}", ordered_on: "${facts.ordered_on}"}
  - id: offer-2
    objective: Check the candidate against the price and the date
    tool: make_offer
    args: {item: "${steps.price-2}", quote: "${steps.delivery-2}"}
    checkpoint:
      id: suitable
      rules:
        - {id: affordable, each: "[output]", check: item.price <= facts.max_price}
        - {id: in-time, each: "[output]", check: item.arrives <= facts.needed_by}
      suggested_action: replace_candidate

  - id: price-3
    tool: look_up_price
    args: {sku: "${steps.search.skus[2]}"}
  - id: delivery-3
    tool: quote_delivery
    args: {sku: "${steps.search.skus[2]}", ordered_on: "${facts.ordered_on}"}
  - id: offer-3
    objective: Check the candidate against the price and the date
    tool: make_offer
    args: {item: "${steps.price-3}", quote: "${steps.delivery-3}"}
    checkpoint:
      id: suitable
      rules:
        - {id: affordable, each: "[output]", check: item.price <= facts.max_price}
        - {id: in-time, each: "[output]", check: item.arrives <= facts.needed_by}
      suggested_action: replace_candidate

  - id: rank
    objective: Rank the offers by price, and say how many there really are
    non_goals: [Do not relax the price or the date to reach three]
    tool: think
    depends_on: [offer-1, offer-2, offer-3]
    output: recommendation
    output_schema: {type: object, required: [count, picks]}
  - id: order
    objective: Order the best pair
    tool: place_order
    args:
      customer: ${facts.customer}
      sku: ${steps.rank.picks[0].sku}
      size: ${steps.size.size}
      price: ${steps.rank.picks[0].price}
