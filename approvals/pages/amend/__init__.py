"""Correcting a plan in the browser: a draft of changes, or the whole document."""
