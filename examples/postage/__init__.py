"""A fault in the postage rule is fixed, and its victims are refunded."""
