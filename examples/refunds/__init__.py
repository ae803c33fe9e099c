"""Refunds at an invented shop."""
