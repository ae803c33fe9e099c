from django.dispatch import Signal

# Sent with `change`, inside its transaction, when a change has events. It lets the apps above store
# something along with it, such as a notification. A receiver never decides or changes anything in the plan.
changed = Signal()

# Sent with an e-mail `address`. A receiver answers with the numbers of the users that it knows at that address.
address_sought = Signal()

# Sent with the policies `before` and `after`, inside the transaction that puts a new one in force.
policy_applied = Signal()
