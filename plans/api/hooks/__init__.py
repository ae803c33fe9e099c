"""A coding assistant's hooks, translated into the calls of a run and back."""
