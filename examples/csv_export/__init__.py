"""Adding CSV export to a tiny to-do app, planned in three ways."""
