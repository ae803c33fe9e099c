"""Checks of a ledger that need no database, and so also run on an export."""
