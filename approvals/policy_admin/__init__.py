"""Changing the policy from the browser."""
