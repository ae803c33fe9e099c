"""For the apps above this one, which it cannot import. Each is sent with the `user`."""

from django.dispatch import Signal

# A user's role, groups or being active has changed: first inside that transaction, and then after it.
changing = Signal()
changed = Signal()
