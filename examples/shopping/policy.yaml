# A shopping assistant for an invented catalogue.
review: always
self_approval: deny

tools:
  confirm_size:
    risk: read
    description: The size that the customer stated. If they stated none, a person is asked.
    capabilities: [catalogue]
    run: {python: "plangate.examples.shopping.tools:confirm_size"}
  search_index:
    risk: read
    description: Trousers in a size. Cheap, but it covers only the smaller sizes.
    capabilities: [catalogue]
    cost: 1
    run: {python: "plangate.examples.shopping.tools:search_index"}
  search_warehouse:
    risk: read
    description: Trousers in any size.
    capabilities: [catalogue]
    cost: 3
    run: {python: "plangate.examples.shopping.tools:search_warehouse"}
  look_up_price:
    risk: read
    description: An item's brand, name and price.
    capabilities: [catalogue]
    cost: 1
    run: {python: "plangate.examples.shopping.tools:look_up_price"}
  quote_delivery:
    risk: read
    description: The day on which an item would arrive.
    capabilities: [catalogue]
    cost: 1
    run: {python: "plangate.examples.shopping.tools:quote_delivery"}
  make_offer:
    risk: read
    description: Join an item's price and its delivery quote.
    capabilities: [catalogue]
    run: {python: "plangate.examples.shopping.tools:make_offer"}
  place_order:
    risk: high
    description: Buy one pair for a customer.
    capabilities: [purchases]
    cost: 2
    idempotent: true
    summary: "Order {sku} in size {size} for ${price:,.2f}"
    context:
      item: {tool: look_up_price, args: {sku: "${args.sku}"}}
    show: {Brand: context.item.brand, Item: context.item.name, Listed price: context.item.price}
    args_schema:
      type: object
      required: [customer, sku, size, price]
      additionalProperties: false
      properties:
        customer: {type: string}
        sku: {type: string}
        size: {type: integer, minimum: 28, maximum: 38}
        price: {type: number}
    editable: [size]
    run: {python: "plangate.examples.shopping.tools:place_order"}

agents:
  scripted-shopper: {capabilities: [catalogue, purchases], review: risky}
