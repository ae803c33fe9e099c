"""Telling people, where they are, that something waits for them."""
