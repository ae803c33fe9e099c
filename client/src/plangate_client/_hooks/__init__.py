"""Coding assistants. Nothing here imports more than the standard library."""
