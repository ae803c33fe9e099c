"""Stored documents and secrets, as the objects that `plans.core` works with."""
