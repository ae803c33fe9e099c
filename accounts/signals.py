"""For the apps above this one, which it cannot import. Each is sent with the `user`."""

from django.dispatch import Signal

# A user's role, groups or being active has changed, or they lost a passkey or their link to chat.
# The first is sent inside that transaction, and the second after it.
changing = Signal()
changed = Signal()

# After the commit: they have gone away, or are back early.
absence_changed = Signal()

# After the commit, with the `key` in place of the user, and `what` it was: added, confirmed or removed.
passkey_changed = Signal()

# After the commit, with the `token` in place of the user.
token_revoked = Signal()
