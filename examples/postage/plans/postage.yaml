plan_id: postage
goal: Orders of exactly $50 were charged postage. Fix the rule, pay it back, and tell the customers.
success_checks:
  - {text: The customers have been told, check: has(steps.tell.way)}
steps: # the script adds a refund for each order, and makes `tell` wait for them
  - id: fix
    objective: Make $50 itself count as free
    tool: edit_file
    args:
      path: postage.py
      old_text: |
        def postage(order):
            """Orders of $50 or more go free."""
            if order.total > FREE_FROM:
                return 0
      new_text: |
        def postage(order):
            """Orders of $50 or more go free."""
            if order.total >= FREE_FROM:
                return 0
  - id: choice
    tool: choose_way
  - id: tell
    tool: tell_customers
    args: {way: "${steps.choice.way}"}
