"""CEL, the language of conditions in plans and policies. Callers start at `expressions`."""
